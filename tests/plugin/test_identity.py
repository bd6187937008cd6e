"""A test is compared with its own baseline, under its own settings."""

import shutil
from unittest import mock

import pytest

from pytest_edgeperf.baselines import siblings
from tests.support.declared import write_model
from tests.support.server import free_port

OF_PATHS = """
    import pathlib, pytest

    @pytest.mark.parametrize("model", sorted(pathlib.Path("models").glob("**/*.times")))
    def test_net(edgeperf, model):
        edgeperf.profile(model).assert_no_regression()
"""


def move(project, folder, *names):
    (project.path / folder).mkdir()
    for name in names:
        shutil.move(project.path / name, project.path / folder)


@pytest.mark.parametrize("names", [("big", "small"), ("a/net", "b/net")])
def test_ids_that_have_shifted_are_refused(declared, names):
    first, second = (declared.path / f"models/{name}.times" for name in names)
    write_model(first, 2000)
    write_model(second, 100)
    declared.write(OF_PATHS)
    declared.run("--edgeperf-update").assert_outcomes(passed=2)
    first.unlink()
    write_model(second, 500)
    declared.run().stdout.fnmatch_lines([f"E*is of models/{names[0]}.times*model1*have shifted*"])


def test_shifted_ids_of_options_are_refused_too(declared):
    suite = """
        import pytest

        @pytest.mark.parametrize("options", [{"passes": 9}, {"passes": 1}][START:])
        def test_net(edgeperf, options):
            edgeperf.profile("net.times", delegate_options=options).assert_no_regression()
    """
    declared.write(suite.replace("START", "0"))
    declared.run("--edgeperf-update")
    declared.write(suite.replace("START", "1"))
    write_model(declared.path / "net.times", 300)
    declared.run().stdout.fnmatch_lines(["E*with other parameters*have shifted*"])


def test_a_changed_option_has_each_siblings_baseline_read_only_once(declared, monkeypatch):
    test = """
        import pytest
        @pytest.mark.parametrize("index", range(5))
        def test_net(edgeperf, index):
            edgeperf.profile("net.times", rounds={}).assert_no_regression()
    """
    declared.write(test.format(2))
    declared.run("--edgeperf-update").assert_outcomes(passed=5)
    declared.write(test.format(3))
    reading = mock.Mock(wraps=siblings.read_baseline)
    monkeypatch.setattr(siblings, "read_baseline", reading)
    declared.run().assert_outcomes(passed=5)
    assert reading.call_count == 5


def test_the_time_limit_can_be_set_for_a_whole_run(declared):
    declared.write("""
        def test_net(edgeperf):
            edgeperf.profile("net.times").assert_no_regression(tolerance="0.0001%")
    """)
    declared.run("--edgeperf-update").assert_outcomes(passed=1)
    write_model(declared.path / "net.times", retrained=True)
    declared.run("--edgeperf-time-limit", "1 us")
    assert (declared.results()[0]["verdict"], declared.results()[0]["rounds"]) == (
        "inconclusive",
        1,
    )
    declared.run("--edgeperf-time-limit", "30").stderr.fnmatch_lines(["*time_limit*unit*"])


def test_a_renamed_model_is_compared_and_gets_a_note(declared):
    write_model(declared.path / "models/old.times")
    declared.write(OF_PATHS)
    declared.run("--edgeperf-update")
    (declared.path / "models/old.times").rename(declared.path / "models/new.times")
    result = declared.run("-v")
    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines(["*baseline: models/old.times*", "*another file*models/new.times."])


def test_tests_whose_file_names_would_clash_keep_their_own_baselines(declared):
    write_model(declared.path / "slow.times", 500)
    declared.write("""
        import pytest

        @pytest.mark.parametrize("model", ["net", "slow"], ids=["aten::conv", "aten.conv"])
        def test_op(edgeperf, model):
            edgeperf.profile(f"{model}.times").assert_no_regression()

        def test_case(edgeperf):
            for name, model in ("A", "net"), ("a", "slow"):
                edgeperf.profile(f"{model}.times", name=name).assert_no_regression()
    """)
    for _ in range(2):
        declared.run("--edgeperf-update")
        assert len({name.lower() for name in declared.baselines()}) == 4
    declared.run().stdout.no_fnmatch_line("No test used*")
    assert [result["identical"] for result in declared.results()] == [True] * 4


@pytest.mark.parametrize("layout", ["monorepo", "pytest.ini"])
def test_a_board_setting_holds_from_wherever_pytest_is_started(declared, layout):
    declared.configure('board = "off"', off={"url": f"ssh://127.0.0.1:{free_port()}"})
    declared.write("def test_it(edge_board): edge_board.run(['true'])")
    if layout == "monorepo":
        move(declared, "vision", "pyproject.toml", "test_it.py")
    else:
        move(declared, "tests", "test_it.py")
        (declared.path / "tests/pytest.ini").write_text("[pytest]")
    result = declared.run(*["tests"] * (layout != "monorepo"))
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["E*cannot reach off*"])


def test_each_project_of_a_monorepo_keeps_its_own_baselines(declared):
    move(declared, "audio", "pyproject.toml", "test_it.py", "net.times")
    shutil.copytree(declared.path / "audio", declared.path / "vision")
    write_model(declared.path / "vision/net.times", 500)
    alike = "--import-mode=importlib", f"--confcutdir={declared.path}"
    declared.run_apart("--edgeperf-update", "-n2", *alike).assert_outcomes(passed=2)
    assert [result["test"][:6] for result in declared.results()] == ["audio/", "vision"]
    declared.run("vision", *alike).assert_outcomes(passed=1)
    shared = declared.run("--edgeperf-store=one", *alike)
    shared.stdout.fnmatch_lines(["E*two projects have a test*"])


def test_baselines_start_at_the_settings_and_not_at_pytests_own_root(declared):
    move(declared, "tests", "test_it.py", "net.times", "conftest.py")
    (declared.path / "tests/pytest.ini").write_text("[pytest]")
    declared.run("tests", "--edgeperf-update")
    assert (declared.path / "edgeperf-baselines").is_dir()
    assert not (declared.path / "tests/edgeperf-baselines").exists()
    declared.run("tests").assert_outcomes(passed=1)


def test_a_table_under_another_name_is_refused(declared):
    (declared.path / "pyproject.toml").write_text('[tool.pytest-edgeperf]\nboard = "pi4"')
    declared.run("--edgeperf-update").stderr.fnmatch_lines(["*to be called [[]tool.edgeperf]"])


@pytest.mark.parametrize(("glob", "configured"), [("pi44", True), ("locl", False)])
def test_a_typo_in_the_marker_is_an_error(declared, glob, configured):
    if configured:
        declared.configure('board = "pi4"', pi4={"url": "local://"})
    declared.write(f"""
        import pytest

        @pytest.mark.edgeperf(boards="{glob}")
        def test_it(edgeperf): pass
    """)
    result = declared.run()
    result.assert_outcomes(errors=1)
    result.stdout.fnmatch_lines([f"*'{glob}' fits no known board. Did you mean*"])


@pytest.mark.parametrize("option", ["--edgeperf-strict", "--edgeperf-baselines=baselnes"])
def test_allowing_new_tests_does_not_hide_a_folder_without_baselines(declared, option):
    result = declared.run("--edgeperf-allow=new", option)
    result.stdout.fnmatch_lines(["E*no baselines at all in*"])


def test_a_clock_applies_to_the_pairs_too(declared):
    write_model(declared.path / "net.times", unit="cycles")
    declared.write("""
        def test_net(edgeperf):
            edgeperf.profile("net.times", clock="400 MHz").assert_no_regression()
    """)
    declared.run("--edgeperf-update")
    write_model(declared.path / "net.times", 101, unit="cycles")
    declared.run().assert_outcomes(passed=1)
    (result,) = declared.results()
    assert (result["unit"], abs(result["drift"]) < 0.01) == ("us", True)
    assert result["total"]["before"] == pytest.approx(0.5, rel=0.01)
