import csv
import io
import json

import pytest

from pytest_edgeperf.cli import main
from pytest_edgeperf.reports.document import to_text
from pytest_edgeperf.reports.exports import as_csv, as_perfetto
from tests.support.results import HOSTILE, result
from tests.support.tools import DATA

SPLIT = DATA / "executorch" / "split_xnnpack"


@pytest.mark.parametrize("name", [*HOSTILE, "@SUM(A1)", "-2+3", "a\nb"])
def test_a_name_stays_text_in_a_spreadsheet_and_a_timeline(name):
    own = result(slow=3, culprit=name)
    rows = list(csv.DictReader(io.StringIO(as_csv(own.profile, own.comparison.op_changes))))
    assert rows[2]["layer"] == (f"'{name}" if name[0] in "=@-" else name)
    assert (rows[2]["median"], rows[2]["change"], rows[2]["line"]) == ("600.0", "2.0", "2")
    assert json.loads(as_perfetto(own.profile, {}))["traceEvents"][4]["name"] == name


def test_a_timeline_nests_layers_in_their_partition():
    events = json.loads(as_perfetto(result().profile, {}))["traceEvents"][1:]
    assert [(event["name"], event["ts"], event["dur"]) for event in events] == [
        ("inference", 0, 600),
        ("Npu", 0, 500),
        ("stem", 0, 300),
        ("block.conv", 300, 200),
        ("head", 500, 100),
    ]


def test_an_overlay_has_the_layers_inside_delegates(tmp_path):
    argv = ["export", f"{SPLIT}.etdp", "--model", f"{SPLIT}.pte", "--format", "model-explorer"]
    assert main([*argv, "-o", str(tmp_path)]) == 0
    names = {path.stem for path in tmp_path.iterdir()}
    assert names == {"mean", "median", "min", "max", "count", "partition"}
    values = json.loads((tmp_path / "max.json").read_text())["forward"]["results"]
    assert values["aten_native_group_norm_default_"] == {"value": 25.057}
    assert "aten_convolution_default_" in values


def test_a_report_with_several_profiles_needs_one_chosen(tmp_path, capsys):
    (path := tmp_path / "r.json").write_text(to_text([result("a"), result("b", slow=3)]))
    assert main(["export", str(path), "--format", "csv"]) == 2
    assert "choose one of the 2 profiles" in capsys.readouterr().err
    assert main(["export", str(path), "--format", "csv", "--test", "b["]) == 0
    assert ",us,2.0,net.py,2" in capsys.readouterr().out


def test_a_trace_with_no_graph_has_no_overlay(tmp_path, capsys):
    assert main(["export", f"{SPLIT}.etdp", "--format", "model-explorer", "-o", str(tmp_path)]) == 2
    assert "pass the model or the file that has its graph" in capsys.readouterr().err
