"""Every format is read as its tool writes it, and as people pass it on."""

import csv
import io
import json

import pytest

from pytest_edgeperf import TraceError
from pytest_edgeperf.profile.summary import ProfileSummary
from tests.support.samples import SAMPLES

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


def figures(profile):
    data = ProfileSummary.of(profile._profile).to_json()
    return data["total"], [(op["kind"], op["op"], op["layer"], op["mean"]) for op in data["ops"]]


@pytest.mark.parametrize("name", SAMPLES)
def test_a_format_is_known_by_its_content(read_quietly, name):
    total, ops = figures(read_quietly(SAMPLES[name].data))
    assert len(ops) == SAMPLES[name].ops
    assert (total["mean"] if total else 0) == pytest.approx(SAMPLES[name].total or 0, rel=1e-4)


@pytest.mark.parametrize(
    "name", ["modelrunner", "tvm json", "trtexec layers", "trtexec times", "onnxruntime", "cuda"]
)
def test_json_that_another_program_wrote_again_gives_the_same_figures(read_quietly, name):
    text = SAMPLES[name].data.decode()
    for order in sorted, reversed:
        again = json.loads(text, object_pairs_hook=lambda pairs, order=order: dict(order(pairs)))
        assert figures(read_quietly(json.dumps(again))) == figures(read_quietly(text))
    if name != "modelrunner":
        quoted = json.loads(text, parse_float=str, parse_int=str)
        assert figures(read_quietly(json.dumps(quoted))) == figures(read_quietly(text))


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("name", TEXTS)
def test_a_pasted_copy_gives_the_same_figures(read_quietly, name, variant):
    text = SAMPLES[name].data.decode()
    if variant == "spaces" and name.startswith("inspector"):
        with pytest.raises(TraceError, match="are its tabs still tabs"):
            read_quietly(text.expandtabs())
    else:
        assert figures(read_quietly(VARIANTS[variant](text))) == figures(read_quietly(text))


@pytest.mark.parametrize("style", [{"delimiter": ";"}, {"delimiter": "\t"}, {"quoting": 1}])
@pytest.mark.parametrize("name", [name for name in TEXTS if "csv" in name or "inspector" in name])
def test_a_table_saved_by_a_spreadsheet_gives_the_same_figures(read_quietly, name, style):
    text = SAMPLES[name].data.decode()
    rows = list(csv.reader(io.StringIO(text), delimiter="\t" if "inspector" in name else ","))
    width = max(map(len, rows))
    if style.get("delimiter") == ";":
        numeric = set("0123456789.%e+- ").issuperset
        rows = [[c.replace(".", ",") if numeric(c) else c for c in row] for row in rows]
    saved = io.StringIO()
    csv.writer(saved, **style).writerows(row + [""] * (width - len(row)) for row in rows)
    assert figures(read_quietly("\ufeff" + saved.getvalue())) == figures(read_quietly(text))
