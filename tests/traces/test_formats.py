"""Each format as its tool writes it, as people pass it on, and damaged."""

import csv
import io
import json
import random
import warnings

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_edgeperf import CheckFailed, EdgeperfWarning, TraceError, UsageError, read_trace
from pytest_edgeperf.profile.summary import ProfileSummary
from tests.support.samples import ETDUMP, SAMPLES, TRACES, serial_log

TEXTS = [name for name, sample in SAMPLES.items() if not sample.binary]


def prefixed(prefix):
    return lambda text: "".join(prefix + line for line in text.splitlines(keepends=True))


VARIANTS = {
    "crlf": lambda text: text.replace("\r\n", "\n").replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "logcat": prefixed("12-26 10:01:02.345  4711  4711 I tflite  : "),
    "logcat brief": prefixed("I/tflite  ( 4711): "),
    "github": prefixed("2026-12-26T10:01:02.3456789Z "),
    "jenkins": prefixed("[2026-12-26T10:01:02.345Z] "),
    "serial": prefixed("[   12.345678] "),
    "colour": prefixed("\x1b[0;32m"),
    "spaces": str.expandtabs,
    "surrounded": lambda text: f"Run of Tuesday\n$ ./run.sh\n{text}\n$ exit\nlogout\n",
}


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("formats") / "trace"

    def read(data, **arguments):
        path.write_bytes(data if isinstance(data, bytes) else data.encode())
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", EdgeperfWarning)
            return read_trace(path, **arguments)

    return read


def figures(profile):
    data = ProfileSummary.of(profile._profile).to_json()
    return data["total"], [(op["kind"], op["op"], op["layer"], op["mean"]) for op in data["ops"]]


@pytest.mark.parametrize("name", SAMPLES)
def test_a_format_is_known_by_its_content(read, name):
    total, ops = figures(read(SAMPLES[name].data))
    assert len(ops) == SAMPLES[name].ops
    assert (total["mean"] if total else 0) == pytest.approx(SAMPLES[name].total or 0, rel=1e-4)


@pytest.mark.parametrize(
    "name", ["modelrunner", "tvm json", "trtexec layers", "trtexec times", "onnxruntime", "cuda"]
)
def test_json_that_another_program_wrote_again_gives_the_same_figures(read, name):
    text = SAMPLES[name].data.decode()
    for order in sorted, reversed:
        again = json.loads(text, object_pairs_hook=lambda pairs, order=order: dict(order(pairs)))
        assert figures(read(json.dumps(again))) == figures(read(text))
    if name != "modelrunner":
        quoted = json.loads(text, parse_float=str, parse_int=str)
        assert figures(read(json.dumps(quoted))) == figures(read(text))


def test_a_row_that_was_edited_is_refused_and_not_dropped(read):
    table = SAMPLES["benchmark_model csv"].data.decode().replace("[stem/conv]:0", "stem")
    with pytest.raises(TraceError, match="its CONV_2D is called 'stem'"):
        read(table)
    table = SAMPLES["inspector"].data.decode().replace("Execute\tDELEG", "Run\tDELEG", 1)
    with pytest.raises(TraceError, match="the block 'Run' inside an inference"):
        read(table)


def test_an_inspector_table_with_no_unit_is_refused(read):
    with pytest.raises(TraceError, match="gives no unit: load the ETDump"):
        read(SAMPLES["drawn table"].data.decode().replace(" (ms)", "     "))


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("name", TEXTS)
def test_a_pasted_copy_gives_the_same_figures(read, name, variant):
    text = SAMPLES[name].data.decode()
    if variant == "spaces" and name.startswith("inspector"):
        with pytest.raises(TraceError, match="are its tabs still tabs"):
            read(text.expandtabs())
    else:
        assert figures(read(VARIANTS[variant](text))) == figures(read(text))


@pytest.mark.parametrize("style", [{"delimiter": ";"}, {"delimiter": "\t"}, {"quoting": 1}])
@pytest.mark.parametrize("name", [name for name in TEXTS if "csv" in name or "inspector" in name])
def test_a_table_saved_by_a_spreadsheet_gives_the_same_figures(read, name, style):
    text = SAMPLES[name].data.decode()
    rows = list(csv.reader(io.StringIO(text), delimiter="\t" if "inspector" in name else ","))
    width = max(map(len, rows))
    if style.get("delimiter") == ";":
        numeric = set("0123456789.%e+- ").issuperset
        rows = [[c.replace(".", ",") if numeric(c) else c for c in row] for row in rows]
    saved = io.StringIO()
    csv.writer(saved, **style).writerows(row + [""] * (width - len(row)) for row in rows)
    assert figures(read("\ufeff" + saved.getvalue())) == figures(read(text))


def check_cut(read, name, length):
    data = SAMPLES[name].data
    whole = read(data)
    try:
        part = read(data[:length])
    except TraceError:
        return
    if part._profile.cut_short:
        assert figures(part)[0] is None
        with pytest.raises(CheckFailed, match="cut short"):
            part.select().assert_budget(max_count=1000)
        with pytest.raises(CheckFailed, match="cut short"):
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


def check_flipped(read, name, flips):
    data = bytearray(SAMPLES[name].data)
    for bit in flips:
        data[bit // 8 % len(data)] ^= 1 << bit % 8
    try:
        total, ops = figures(read(bytes(data)))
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
def test_a_truncated_copy_never_passes_for_a_faster_model(read, name, part, at_line):
    data = SAMPLES[name].data
    length = int(part * len(data))
    check_cut(read, name, data.rfind(b"\n", 0, length) + 1 if at_line else length)


@pytest.mark.parametrize("name", SAMPLES)
@settings(max_examples=25)
@given(seed=st.integers(0, 2**32))
def test_a_bit_flipped_copy_gives_a_profile_or_a_clear_error(read, name, seed):
    chance = random.Random(seed)
    check_flipped(read, name, [chance.getrandbits(24) for _ in range(chance.randint(1, 6))])


@pytest.mark.slow
@pytest.mark.parametrize("name", SAMPLES)
def test_longer_fuzzing(read, name):
    chance, data = random.Random(name), SAMPLES[name].data
    for _ in range(5000 if SAMPLES[name].binary else 300):
        check_flipped(read, name, [chance.getrandbits(24) for _ in range(chance.randint(1, 6))])
        length = chance.randrange(len(data))
        check_cut(read, name, chance.choice([length, data.rfind(b"\n", 0, length) + 1]))


def test_a_trace_that_is_cut_short_warns(tmp_path):
    (tmp_path / "log").write_bytes(SAMPLES["benchmark_model"].data.partition(b"Convolution")[0])
    with pytest.warns(EdgeperfWarning, match="cut short"):
        assert len(read_trace(tmp_path / "log").ops) == 2


def test_averages_take_no_percentile_budget(read):
    profile = read(SAMPLES["benchmark_model"].data)
    assert "This trace holds averages, not the time of each inference." in profile.notes
    profile.select("DELEGATE_CALL").assert_budget(mean="2.5 ms")
    for subject in profile.total, profile.select("DELEGATE_CALL"):
        with pytest.raises(CheckFailed, match=r"only averages.*no p95: use mean"):
            subject.assert_budget(p95="1 s")


def test_cycles_become_time_only_at_a_given_clock(read):
    for profile in read(serial_log(ETDUMP)), read(ETDUMP, unit="cycles"):
        profile.total.assert_budget(mean="2e5 cycles")
        with pytest.raises(CheckFailed, match="figure in cycles"):
            profile.total.assert_budget(mean="1 s")
    assert read(serial_log(ETDUMP), clock="500 MHz").total.mean.us == pytest.approx(350.04, 1e-4)


def test_several_traces_are_the_rounds_of_one_profile():
    rounds = [TRACES / "tvm" / "graph_report.json"] * 3
    assert [len(values) for values in read_trace(rounds).total.samples] == [1, 1, 1]
    with pytest.raises(TraceError, match="do not hold the same ops"):
        read_trace([*rounds, TRACES / "mlia" / "mlia_output_g2.json"])


def test_an_argument_that_a_format_has_no_use_for_is_refused(read):
    with pytest.raises(UsageError, match="a TVM report, to which warmup does not apply"):
        read(SAMPLES["tvm json"].data, warmup=1)


@pytest.mark.parametrize("name", ["gperftools_pprof_text.txt", "gperftools_collapsed_own.txt"])
def test_a_native_call_profile_gives_shares(name):
    top = read_trace(TRACES / "native" / name).native.functions[0]
    assert top.name == "fused_conv2d1_add_relu_compute_"
    assert top.self_share == pytest.approx(100 * 310 / 327)
