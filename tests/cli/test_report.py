import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pytest_edgeperf.cli import main
from pytest_edgeperf.reports.document import to_text
from tests.support.results import result


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_reports_of_several_jobs_merge_and_a_copy_counts_once(tmp_path, encoding):
    jobs = {"a": result(board="pi4"), "b": result(board="imx", slow=3), "c": result(board="pi4")}
    for name, own in jobs.items():
        (tmp_path / name).write_text(to_text([own]), encoding, newline="\r\n")
    outputs = [f"--output={tmp_path}/all.{kind}" for kind in ("json", "md", "html")]
    assert main(["report", *(str(tmp_path / name) for name in jobs), *outputs]) == 0
    merged = json.loads((tmp_path / "all.json").read_text())["results"]
    assert [own["board"] for own in merged] == ["imx", "pi4"]
    for kind in ("md", "html"):
        assert "1 regressed, 1 unchanged" in (tmp_path / f"all.{kind}").read_text("utf-8")


@pytest.mark.parametrize(
    ("text", "why"),
    [
        ('{"format": 1, "resu', "cut short"),
        ('{"format": 2, "results": []}', "upgrade"),
        ('{"benchmarks": []}', "not a JSON report"),
        ("[" * 100_000, "not JSON"),
        ('{"format": 1, "results": [{"test": "t", "budgets": 3}]}', "damaged"),
    ],
    ids=range(5),
)
def test_a_bad_report_is_named_and_nothing_is_written(tmp_path, capsys, text, why):
    (tmp_path / "job.json").write_text(text)
    assert main(["report", str(tmp_path / "job.json"), "-o", str(tmp_path / "all.md")]) == 2
    message = capsys.readouterr().err
    assert "job.json" in message
    assert why in message
    assert not (tmp_path / "all.md").exists()


def places(value):
    keys = value if isinstance(value, dict) else range(min(len(value), 3))
    for key in keys:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@settings(max_examples=60)
@given(st.integers(0, 10_000), st.sampled_from([None, "x", -1, [], {}, [[]], 1e308]))
def test_a_wrong_value_anywhere_gives_a_report_or_a_message(tmp_path, place, wrong):
    spots = list(places(own := json.loads(to_text([result(slow=3)]))["results"][0]))
    holder, key = spots[place % len(spots)]
    holder[key] = wrong
    (tmp_path / "job.json").write_text(json.dumps({"format": 1, "results": [own]}))
    assert main(["report", str(tmp_path / "job.json"), "-o", str(tmp_path / "all.html")]) in (0, 2)
