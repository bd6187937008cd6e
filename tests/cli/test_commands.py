import json

import pytest

from pytest_edgeperf.cli import main
from tests.support.tools import DATA

SPLIT = DATA / "executorch" / "split_xnnpack"


def test_show_prints_the_documented_json(capsys):
    assert main(["show", f"{SPLIT}.etdp", "--model", f"{SPLIT}.pte", "--json"]) == 0
    shown = json.loads(capsys.readouterr().out)
    assert (shown["format"], shown["runtime"], shown["unit"]) == (1, "executorch", "us")
    assert (shown["total"]["n"], shown["total"]["max"], shown["peak_memory"]) == (10, 276.67, None)
    (norm,) = (op for op in shown["ops"] if op["layer"] == "norm")
    wanted = {
        "kind": "OPERATOR_CALL",
        "op": "aten::native_group_norm",
        "category": "norm",
        "delegate": None,
        "parent": None,
        "basis": "measured",
        "calls": 1,
        "n": 10,
        "max": 25.057,
    }
    assert {key: norm[key] for key in wanted} == wanted
    assert norm["source"]["line"] == 43


def test_show_keeps_unaccounted_time_visible(capsys):
    assert main(["show", f"{SPLIT}.etdp"]) == 0
    assert capsys.readouterr().out.count("(unaccounted)") == 4


def test_profile_runs_a_model(project, capfd):
    model = DATA / "executorch" / "affine.pte"
    flags = ["--method", "batched", "--shape", "x=2,4", "--rounds", "2", "--iterations", "3"]
    assert main(["profile", str(model), *flags, "--json"]) == 0
    assert json.loads(capfd.readouterr().out)["total"]["n"] == 6


@pytest.mark.parametrize(
    ("argv", "why"),
    [
        (["show", "nothing.etdp"], "cannot read"),
        (["show", f"{SPLIT}.pte"], "not a trace in a known format"),
        (["show", f"{SPLIT}.etdp", "--etrecord", f"{SPLIT}.pte"], "not an ETRecord"),
        (["profile", f"{SPLIT}.etdp"], "no runtime is known"),
        (["profile", f"{SPLIT}.pte", "--board", "telnet://x"], "no kind of board"),
        (["profile", f"{SPLIT}.pte", "--shape", "x=big"], "must look like"),
    ],
)
def test_bad_input_exits_2_with_one_line_on_stderr(project, capsys, argv, why):
    assert main([*argv, "--json"]) == 2
    out, err = capsys.readouterr()
    assert (out, err.count("\n")) == ("", 1)
    assert why in err
