import ast
import csv
import itertools
import pickle
import zipfile
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pytest_edgeperf import CheckFailed, TraceError, read_trace
from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.profile.summary import ProfileSummary
from pytest_edgeperf.runtimes.executorch import etdump
from pytest_edgeperf.runtimes.executorch.etdump import read_etdump
from pytest_edgeperf.runtimes.executorch.reader import EtdumpReader
from tests.support.tools import DATA, MODELS, shared

SPLIT = DATA / "executorch" / "split_xnnpack"
MULTI = DATA / "executorch" / "edge_multimethod"
INSPECTED = [
    "cnn_portable",
    "cnn_xnnpack",
    "mv2_xnnpack",
    "split_portable",
    "split_xnnpack",
    "transformer_portable",
]


def read(stem, **options):
    return read_trace(f"{stem}.etdp", model=f"{stem}.pte", **options)


def test_ops_get_their_names_layers_lines_and_shapes():
    top = [op for op in read(SPLIT).ops if op.parent is None]
    assert [(op.kind, op.op, op.layer, str(op.source)) for op in top] == [
        ("DELEGATE_CALL", "XnnpackBackend", None, "export.py:43"),
        ("OPERATOR_CALL", "aten::native_group_norm", "norm", "export.py:43"),
        ("DELEGATE_CALL", "XnnpackBackend", "mid", "export.py:44"),
        ("OPERATOR_CALL", "aten::cumsum", None, "export.py:44"),
        ("DELEGATE_CALL", "XnnpackBackend", "tail", "export.py:45"),
    ]
    assert top[3].shapes == ((1, 16, 32, 32), (1, 16, 32, 32))


def test_nothing_is_counted_twice():
    profile = read(SPLIT)
    ratio = profile.select().samples[0] / profile.total.samples[0]
    assert ((ratio > 0.95) & (ratio <= 1)).all()


def test_a_trace_alone_has_times_but_says_where_layer_names_come_from():
    profile = read_trace(f"{SPLIT}.etdp")
    assert profile.select("DELEGATE_CALL").median == read(SPLIT).select("DELEGATE_CALL").median
    with pytest.raises(CheckFailed, match="come from an ETRecord"):
        profile.select(layer="stem")


def test_warmup_drops_the_first_inferences():
    assert list(read(SPLIT, warmup=3).total.samples[0]) == list(read(SPLIT).total.samples[0][3:])
    with pytest.raises(TraceError, match="holds 10 inferences"):
        read(SPLIT, warmup=10)


def test_methods_and_branches_are_kept_apart():
    forward = read(MULTI, method="forward")
    runs = {op.op: len(op.samples.present) for op in forward.ops}
    assert (runs["aten::sum"], runs["aten::sin"], runs["aten::cos"]) == (4, 2, 2)
    assert "aten::cumsum" not in runs
    assert [op.category for op in read(MULTI, method="dyn").ops] == 3 * ["bookkeeping"] + ["other"]
    assert "mixes the methods dyn, forward" in read(MULTI).notes[0]


def test_every_shared_etdump_reads_alone_and_with_each_companion():
    traces = sorted(shared("traces/executorch").glob("*.etdp"))
    assert len(traces) == 10
    for trace in traces:
        stem = trace.with_name(trace.name.partition(".")[0])
        alone = read_trace(trace).total.median
        assert read_trace(trace, etrecord=f"{stem}.etrecord").total.median == alone
        assert read_trace(trace, model=f"{stem}.pte").total.median == alone


@pytest.mark.parametrize("stem", INSPECTED)
def test_each_sample_equals_inspectors(stem):
    stem = shared("traces/executorch") / stem
    csv.field_size_limit(2**24)
    with open(f"{stem}.inspector_full.tsv", newline="") as file:
        rows = [
            row
            for row in csv.DictReader(file, delimiter="\t")
            if row["event_block_name"] == "Execute"
        ]
    theirs = [(row["event_name"], np.array(ast.literal_eval(row["raw"]))) for row in rows]
    (runs,) = [
        r for r in read_etdump(stem.with_suffix(".etdp").read_bytes(), "") if r.name == "Execute"
    ]
    assert [event.name or event.label for event in runs.events] == [name for name, _ in theirs]
    np.testing.assert_allclose(np.array(runs.ticks).T / 1e6, [ms for _, ms in theirs], atol=1e-12)

    profile = read(stem)
    in_end_order = [
        child
        for op in profile.ops
        if op.parent is None
        for child in [*(inner for inner in profile.ops if inner.parent == op.id), op]
    ]
    ours = [op.samples.values / 1000 for op in in_end_order] + [profile.total.samples[0] / 1000]
    wanted = [ms for name, ms in theirs if not name.startswith("native_call_")]
    np.testing.assert_allclose(ours, wanted, atol=1e-12)


def test_no_shared_program_or_record_passes_for_anothers():
    folder = shared("traces/executorch")
    for ours, theirs in itertools.permutations([*INSPECTED, "edge_multimethod"], 2):
        trace, program = folder / f"{ours}.etdp", Artifact.from_path(folder / f"{theirs}.pte")
        with pytest.raises(TraceError, match="does not belong"):
            EtdumpReader(program, None).read(trace.read_bytes(), ours)
        with pytest.raises(TraceError, match="does not belong"):
            read_trace(trace, etrecord=folder / f"{theirs}.etrecord")
        with pytest.raises(TraceError, match="does not belong"):
            EtdumpReader(program, Artifact.from_path(folder / f"{ours}.etrecord"))


def test_a_record_left_over_from_before_one_layer_changed_is_refused():
    stale = Artifact.from_path(MODELS / "mv2_xnnpack.etrecord")
    with pytest.raises(TraceError, match=r"mv2_xnnpack\.etrecord does not belong to mv2_slow\.pte"):
        EtdumpReader(Artifact.from_path(MODELS / "mv2_slow.pte"), stale)


class Bomb:
    def __reduce__(self):
        return pytest.fail, ("a pickle in the ETRecord was loaded",)


def test_the_pickles_in_a_record_are_never_loaded(tmp_path):
    armed = tmp_path / "armed.etrecord"
    with zipfile.ZipFile(f"{SPLIT}.etrecord") as source, zipfile.ZipFile(armed, "w") as target:
        for name in source.namelist():
            pickled = name.endswith(("state_dict", "constants", "inputs"))
            target.writestr(name, pickle.dumps(Bomb()) if pickled else source.read(name))
    assert read(SPLIT, etrecord=armed).select(layer="norm").count == 1


def files():
    return {
        kind: SPLIT.with_suffix(f".{kind}").read_bytes() for kind in ("etdp", "pte", "etrecord")
    }


def read_bytes(data):
    pte, record = (Artifact.from_bytes(kind, data[kind]) for kind in ("pte", "etrecord"))
    return EtdumpReader(pte, record).read(data["etdp"], "trace")


@given(st.sampled_from(["etdp", "pte", "etrecord"]), st.floats(0, 0.99))
def test_a_truncated_file_is_refused(kind, kept):
    data = files()
    data[kind] = data[kind][: int(kept * len(data[kind]))]
    with pytest.raises(TraceError):
        read_bytes(data)


@given(st.sampled_from(["etdp", "pte", "etrecord"]), st.randoms(use_true_random=False))
def test_flipped_bits_give_a_profile_or_a_trace_error(kind, random):
    data = files()
    damaged = bytearray(data[kind])
    for _ in range(random.randint(1, 6)):
        damaged[random.randrange(len(damaged))] ^= 1 << random.randrange(8)
    try:
        profile = read_bytes(data | {kind: bytes(damaged)})
    except TraceError:
        return
    assert ProfileSummary.of(profile).total.min >= 0


def blocks_in(data, long_block):
    with mock.patch.multiple(etdump, _BATCH=1, _LONG_BLOCK=long_block):
        try:
            found = read_etdump(data, "trace")
        except TraceError:
            return "refused"
    return [(runs.name, runs.events, runs.places, np.array(runs.ticks).tolist()) for runs in found]


@given(st.sampled_from([SPLIT, MULTI]), st.randoms(use_true_random=False), st.integers(0, 3))
def test_the_short_cut_for_long_blocks_reads_what_the_long_way_does(stem, random, flips):
    data = bytearray(stem.with_suffix(".etdp").read_bytes())
    for _ in range(flips):
        data[random.randrange(len(data))] ^= 1 << random.randrange(8)
    assert blocks_in(bytes(data), 1) == blocks_in(bytes(data), 10**9)


def test_the_short_cut_is_taken_in_the_runtimes_own_traces():
    with mock.patch.object(etdump, "_profile_events", wraps=etdump._profile_events) as long_way:
        found = blocks_in(SPLIT.with_suffix(".etdp").read_bytes(), 1)
    assert (long_way.call_count, len(found[-1][2])) == (3, 10)
