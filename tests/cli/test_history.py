"""The history's page, and the logs of boards."""

import pytest

from pytest_edgeperf.cli import main


@pytest.fixture
def recorded(declared):
    declared.run("--edgeperf-update")
    return declared


def printed(capsys, *options):
    capsys.readouterr()
    assert main(["history", *options]) == 0
    return capsys.readouterr().out


def test_only_a_run_that_adds_to_the_history_writes_a_summary(recorded):
    (summary,) = recorded.path.glob(".edgeperf/summaries/*/*")
    summary.unlink()
    recorded.run("--edgeperf-no-history", "--edgeperf-report=report.html")
    assert not list(recorded.path.glob(".edgeperf/summaries/*/*"))


def test_the_page_replaces_only_a_page_of_ours(recorded, capsys):
    for _ in range(2):
        assert printed(capsys, "--output=trends.html") == "trends.html\n"
    assert "1 test with 1 run" in (recorded.path / "trends.html").read_text("utf-8")
    (recorded.path / "index.html").write_text("<h1>Mine</h1>")
    assert (main(["history", "-o", "index.html"]), main(["history", "-o", "trends.md"])) == (2, 2)
    assert (recorded.path / "index.html").read_text() == "<h1>Mine</h1>"


def test_a_damaged_log_of_boards_is_skipped_and_an_old_one_is_pruned(recorded, capsys):
    recorded.run()
    damaged, whole = sorted(recorded.path.glob(".edgeperf/boards/*"))
    damaged.write_text("{")
    assert "an error in 0 of 1 run of pytest" in printed(capsys)
    assert main(["prune", "--older-than=1"]) == 0
    assert whole.exists()
    assert main(["prune", "--older-than=0"]) == 0
    assert (damaged.exists(), whole.exists()) == (True, False)
