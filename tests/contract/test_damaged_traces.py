"""A trace of any format that is edited, cut or corrupted never passes for a whole one."""

import functools
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_edgeperf import CheckFailed, TraceError, UsageError
from pytest_edgeperf.profile.summary import ProfileSummary
from tests.support.samples import SAMPLES


def figures(profile):
    data = ProfileSummary.of(profile._profile).to_json()
    return data["total"], [(op["kind"], op["op"], op["layer"], op["mean"]) for op in data["ops"]]


def test_a_row_that_was_edited_is_refused_and_not_dropped(read_quietly):
    table = SAMPLES["benchmark_model csv"].data.decode().replace("[stem/conv]:0", "stem")
    with pytest.raises(TraceError, match="its CONV_2D is called 'stem'"):
        read_quietly(table)
    table = SAMPLES["inspector"].data.decode().replace("Execute\tDELEG", "Run\tDELEG", 1)
    with pytest.raises(TraceError, match="the block 'Run' inside an inference"):
        read_quietly(table)


def sample_count(profile):
    return sum(profile._profile.native.stacks.values())


@functools.cache
def read_whole(read_quietly, name):
    return read_quietly(SAMPLES[name].data)


def check_cut(read_quietly, name, length):
    data = SAMPLES[name].data
    whole = read_whole(read_quietly, name)
    try:
        part = read_quietly(data[:length])
    except TraceError:
        return
    if whole._profile.native:
        assert part._profile.cut_short or sample_count(part) == sample_count(whole)
    elif part._profile.cut_short:
        assert figures(part)[0] is None
        with pytest.raises(CheckFailed, match="cut short"):
            part.select().assert_budget(max_count=1000)
        with pytest.raises(CheckFailed, match="cut short"):
            part.compare(whole)
    elif name == "llama-bench" and part._profile.inputs != whole._profile.inputs:
        # Its first rows are the whole output of fewer tests.
        with pytest.raises(CheckFailed, match="the inputs changed"):
            part.compare(whole)
    else:
        (total, ops), (whole_total, whole_ops) = figures(part), figures(whole)
        assert total is None or total["mean"] == pytest.approx(whole_total["mean"], rel=1e-3)
        # Nothing in TVM's CSV shows that small rows are missing from its end.
        if name == "vela csv":
            # Nor does Vela's, without its log, show that rows with no cycles are.
            assert [op[3] for op in ops if op[3]] == [op[3] for op in whole_ops if op[3]]
        elif name != "tvm csv" and (ops or not ("benchmark_model" in name or name == "trtexec")):
            assert [op[3] for op in ops] == [op[3] for op in whole_ops]


def check_flipped(read_quietly, name, flips):
    data = bytearray(SAMPLES[name].data)
    for bit in flips:
        data[bit // 8 % len(data)] ^= 1 << bit % 8
    try:
        total, ops = figures(read_quietly(bytes(data)))
    except (TraceError, UsageError) as error:
        message = str(error)
    else:
        message = None
        assert all(time is None or 0 <= time < 1e18 for *_, time in ops)
        assert total is None or total["mean"] >= 0
    assert message is None or 10 < len(message) < 3000


@pytest.mark.parametrize("name", SAMPLES)
@settings(max_examples=25)
@given(part=st.floats(0, 1), at_line=st.booleans())
def test_a_truncated_copy_never_passes_for_a_faster_model(read_quietly, name, part, at_line):
    data = SAMPLES[name].data
    length = int(part * len(data))
    check_cut(read_quietly, name, data.rfind(b"\n", 0, length) + 1 if at_line else length)


@pytest.mark.parametrize("name", SAMPLES)
@settings(max_examples=25)
@given(seed=st.integers(0, 2**32))
def test_a_bit_flipped_copy_gives_a_profile_or_a_clear_error(read_quietly, name, seed):
    chance = random.Random(seed)
    check_flipped(read_quietly, name, [chance.getrandbits(24) for _ in range(chance.randint(1, 6))])


@pytest.mark.slow
@pytest.mark.parametrize("name", SAMPLES)
def test_longer_fuzzing(read_quietly, name):
    chance, data = random.Random(name), SAMPLES[name].data
    for _ in range(5000 if SAMPLES[name].binary else 300):
        check_flipped(
            read_quietly, name, [chance.getrandbits(24) for _ in range(chance.randint(1, 6))]
        )
        length = chance.randrange(len(data))
        check_cut(read_quietly, name, chance.choice([length, data.rfind(b"\n", 0, length) + 1]))
