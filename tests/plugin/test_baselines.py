import shutil

import pytest

from tests.support.tools import DATA

SUITE = """
    import pytest

    @pytest.mark.parametrize("case", ["a/b", "a_b"])
    def test_good(edgeperf, case):
        edgeperf.load("trace.etdp", warmup=2).assert_no_regression()

    def test_two(edgeperf):
        for name in ("one", "two"):
            edgeperf.load("trace.etdp", name=name, warmup=2).assert_no_regression()

    def test_bad(edgeperf):
        edgeperf.load("trace.etdp", warmup=2).assert_no_regression()
        assert False
"""


@pytest.fixture
def project(project):
    shutil.copy(DATA / "executorch/split_xnnpack.etdp", project.path / "trace.etdp")
    project.write(SUITE)
    return project


@pytest.mark.parametrize("workers", [[], ["-n", "2"]])
def test_an_update_writes_the_baselines_of_tests_that_pass(project, workers):
    result = project.run("--edgeperf-update", *workers)
    result.assert_outcomes(passed=3, failed=1)
    result.stdout.fnmatch_lines(["Baselines written to *: 4", "Baselines not written*: 1"])
    assert len(project.baselines()) == 4
    assert "local/test_it/test_two@one.json" in project.baselines()
    project.run("-k", "not bad", *workers).assert_outcomes(passed=3)


def test_nothing_else_writes_a_baseline(project):
    project.run("-k", "two").assert_outcomes(failed=1)
    project.run("-k", "two", "--edgeperf-allow", "new").assert_outcomes(passed=1, warnings=2)
    assert project.baselines() == []


def test_update_new_leaves_existing_baselines_alone(project):
    project.run("-k", "two", "--edgeperf-update")
    kept, lost = (project.path / "edgeperf-baselines" / name for name in project.baselines())
    kept.write_bytes(
        saved_on_windows := b"\xef\xbb\xbf" + kept.read_bytes().replace(b"\n", b"\r\n")
    )
    lost.unlink()
    project.run("-k", "two", "--edgeperf-update-new").assert_outcomes(passed=1)
    assert (kept.read_bytes(), lost.exists()) == (saved_on_windows, True)


def test_two_profiles_cannot_share_a_baseline(project):
    project.write("""
        def test_it(edgeperf):
            for warmup in (1, 2):
                edgeperf.load("trace.etdp", warmup=warmup).assert_no_regression()
    """)
    project.run("--edgeperf-update").stdout.fnmatch_lines(["E*give each a name=*"])
    assert project.baselines() == []


def test_a_baseline_that_cannot_be_written_fails_the_run(project):
    (project.path / "edgeperf-baselines").write_text("a file is in the way")
    result = project.run("-k", "two", "--edgeperf-update")
    result.stdout.fnmatch_lines(["cannot write *"])
    assert result.ret == 1


@pytest.mark.parametrize("workers", [pytest.param([], marks=pytest.mark.slow), ["-n", "2"]])
def test_a_full_run_lists_the_baselines_that_no_test_used(project, workers):
    project.run("--edgeperf-update")
    skipped = SUITE.replace("    def test_two", "    @pytest.mark.skip\n    def test_two")
    project.write(skipped.replace('["a/b", "a_b"]', '["a_b"]'))
    lines = project.run(*workers).stdout.get_lines_after("No test used these baselines*")
    assert len([line for line in lines if line.endswith(".json")]) == 1
    assert "test_good" in lines[0]
    for narrowed in (["-k", "good"], ["test_it.py::test_good"]):
        project.run(*narrowed).stdout.no_fnmatch_line("No test used*")


def test_a_folder_elsewhere_does_not_move_the_root_once_it_exists(project, tmp_path):
    options = ["-k", "two", "--edgeperf-baselines", str(tmp_path / "elsewhere")]
    project.run(*options, "--edgeperf-update").assert_outcomes(passed=1)
    project.run(*options).assert_outcomes(passed=1)
