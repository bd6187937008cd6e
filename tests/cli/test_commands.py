import io
import json

import pytest

from pytest_edgeperf.cli import main
from tests.support.tools import DATA, MODELS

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


def test_compare_pairs_two_models_and_exits_1_for_a_regression(project, capfd):
    models = (str(MODELS / f"mv2_{name}.pte") for name in ("xnnpack", "slow"))
    assert main(["compare", *models, "--rounds", "1", "--json"]) == 1
    shown = json.loads(capfd.readouterr().out)
    assert (shown["paired"], shown["findings"][0]["layer"]) == (True, "features.3.conv.1.0")


def test_compare_takes_two_traces(capsys):
    assert main(["compare", f"{SPLIT}.etdp", f"{SPLIT}.etdp", "--model", f"{SPLIT}.pte"]) == 0
    assert "unpaired" in capsys.readouterr().out


def test_compare_takes_two_baselines_from_one_kind_of_hardware(record, tmp_path, capsys):
    old = record(MODELS / "mv2_xnnpack.pte").rename(tmp_path / "old.json")
    new = record(MODELS / "mv2_fallback.pte")
    assert main(["compare", str(old), str(new)]) == 1
    assert "fell back to the CPU" in capsys.readouterr().out
    old.write_text(old.read_text().replace('"cpu": "', '"cpu": "other '))
    assert main(["compare", str(old), str(new)]) == 2
    assert "different hardware" in capsys.readouterr().err


def test_a_name_that_the_terminal_cannot_show_is_escaped(tmp_path, monkeypatch):
    report = (DATA / "traces" / "tvm" / "graph_report.csv").read_text()
    (tmp_path / "report.csv").write_text(report.replace("tvmgen", "größe", 1), "utf-8")
    monkeypatch.setattr("sys.stdout", terminal := io.TextIOWrapper(io.BytesIO(), "ascii"))
    assert main(["show", str(tmp_path / "report.csv")]) == 0
    assert rb"gr\xf6\xdfe" in terminal.buffer.getvalue()


@pytest.mark.parametrize(
    ("suffix", "options"),
    [("etdp", ["--board", "nosuch", "--dissect"]), ("pte", ["--unit=cycles"])],
)
def test_compare_refuses_options_that_it_would_not_use(project, suffix, options):
    result = project.command("compare", f"{SPLIT}.{suffix}", f"{SPLIT}.{suffix}", *options)
    assert result.ret == 2
    assert all(word.partition("=")[0] in result.stderr.str() for word in options if "--" in word)
