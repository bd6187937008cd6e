import sys
from types import ModuleType

import numpy as np
import pytest

from pytest_edgeperf import CheckFailed, UsageError, check_board, check_runtime, hookimpl
from pytest_edgeperf.boards.kinds import BoardKinds
from pytest_edgeperf.cli import main
from pytest_edgeperf.contract.registry import Registry
from pytest_edgeperf.extend import Argument, BoardKind, ChildProcess, HostPlan, Setting
from tests.support.made import cpu, made, node
from tests.support.manual import example, examples
from tests.support.native import compile_program
from tests.support.tools import DATA

PYTHON, DRIVER, TOOL = examples("extending.md")[:3]
BOARD = example("extending.md", "class Nice")
CONFORMANCE = example("extending.md", "check_runtime(")


@pytest.fixture
def project(project):
    plugins = 'pytest_plugins = ["matrices", "layers", "nice"]'
    modules = {"matrices": PYTHON, "matrices_driver": DRIVER, "layers": TOOL, "nice": BOARD}
    project.pytester.makepyfile(conftest=plugins, **modules)
    project.configure(quiet={"url": "nice://host", "niceness": 7})
    compile_program(DATA / "layerbench.c", project.path)
    use(project, 64)
    return project


def use(project, width):
    np.savez(project.path / "model.npz", first=np.ones((64, 64)), last=np.ones((64, width)))
    (project.path / "model.layers").write_text(f"first 50000\nlast {500 * width}\n")


def test_the_manuals_runtimes_and_board_catch_a_regression(project):
    project.write("""
        import os

        def test_python(edgeperf, edge_board):
            assert int(edge_board.run(["nice"]).stdout) == min(os.nice(0) + 7, 19)
            profile = edgeperf.profile("model.npz", rounds=2)
            profile.select(layer="last").assert_budget(median="1 s", count=1)
            profile.assert_no_regression()

        def test_tool(edgeperf):
            edgeperf.profile("model.layers", runner="layerbench", batch=2).assert_no_regression()
    """)
    for width, option in ((64, "--edgeperf-update"), (6400, "--edgeperf-report=report.json")):
        use(project, width)
        project.run("--edgeperf-board=quiet", option)
    for result in project.results():
        assert (result["verdict"], result["paired"]) == ("regressed", True)
        assert result["findings"][0]["layer"] == "last"
    assert len(project.results()) == 2


def test_the_reference_runs_with_the_old_value_of_a_runtimes_own_argument(project):
    test = """
        def test_it(edgeperf):
            edgeperf.profile("model.layers", runner="layerbench", batch={}).assert_no_regression()
    """
    for batch, option in ((1, "--edgeperf-update"), (30, "--edgeperf-report=report.json")):
        project.write(test.format(batch))
        project.run("--edgeperf-board=quiet", option)
    assert project.results()[0]["verdict"] == "regressed"


def test_the_manuals_extensions_conform(project):
    project.write(CONFORMANCE)
    project.run("--edgeperf-board=quiet").assert_outcomes(passed=2)


def test_a_boards_own_setting_is_checked_before_any_test(project):
    project.configure(quiet={"url": "nice://host", "niceness": "7"})
    project.run().stderr.fnmatch_lines(["*niceness in *boards.quiet* must be a whole number"])
    project.configure(quiet={"url": "nice://host", "nicenes": 7})
    project.run().stderr.fnmatch_lines(["*unknown key 'nicenes'*Did you mean 'niceness'*"])


def test_an_entry_point_gives_its_argument_an_option(project, monkeypatch, capsys):
    (metadata := project.path / "layers-1.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: layers\nVersion: 1\n")
    (metadata / "entry_points.txt").write_text("[edgeperf]\nlayers = layers\n")
    monkeypatch.syspath_prepend(project.path)
    monkeypatch.delitem(sys.modules, "layers", raising=False)
    argv = ["profile", "model.layers", "--board=local", "--runner=layerbench", "--batch"]
    assert (main([*argv, "2"]), main([*argv, "0"])) == (0, 2)
    assert "batch must be a whole number, at least 1" in capsys.readouterr().err
    (metadata / "entry_points.txt").write_text("[edgeperf]\nlayers = no_such_module\n")
    assert main([*argv, "2"]) == 2
    assert "the extension layers does not load" in capsys.readouterr().err


def extension(**hooks):
    module = ModuleType("mine")
    module.__file__ = "mine.py"
    for name, answer in hooks.items():
        setattr(module, name, hookimpl(lambda *, answer=answer: answer))
    return module


def runtime(**parts):
    sound = {"name": "mine", "suffixes": (".x",), "arguments": (), "plan": lambda *_: None}
    return type("Mine", (), {k: v for k, v in (sound | parts).items() if v is not None})()


@pytest.mark.parametrize(
    ("faulty", "why"),
    [
        (runtime(plan=None), "it has no plan"),
        (type(runtime()), "not the class"),
        (runtime(suffixes=".x"), "its suffixes must be like"),
        (runtime(suffixes=["x"]), "its suffixes must be like"),
        (runtime(arguments="runner"), "a set of names"),
        (runtime(arguments={"runer"}), "Did you mean 'runner'"),
        (runtime(arguments=[Argument("threads", "count", "")]), "'threads' has a meaning"),
        (runtime(arguments=[Argument("etrecord", "text", "")]), "'etrecord' has a meaning"),
        (runtime(arguments=[Argument("tile", "int", "")]), "one of the kinds"),
    ],
)
def test_a_faulty_runtime_is_refused_by_name(faulty, why):
    with pytest.raises(UsageError, match=rf"the runtime \S*Mine is refused: .*{why}"):
        Registry([extension(edgeperf_runtimes=[faulty])])


@pytest.mark.parametrize(
    ("faulty", "why"),
    [
        (BoardKind("My://", dict), "'My://' is refused: its scheme"),
        (BoardKind("mine", None), "'mine' is refused: its transport"),
        (BoardKind("mine", dict, [Setting("cpus", int)]), "'cpus' has a meaning"),
        (BoardKind("mine", dict, device=dict), "both a transport and a device"),
        (BoardKind("mine", dict, [Setting("pins", dict)]), "not a Setting of type"),
        ("mine", "must list BoardKinds"),
    ],
)
def test_a_faulty_kind_of_board_is_refused_by_name(faulty, why):
    with pytest.raises(UsageError, match=why):
        BoardKinds([extension(edgeperf_board_kinds=[faulty])])


def test_a_faulty_hook_is_refused_with_its_file():
    with pytest.raises(UsageError, match=r"mine\.py is refused: unknown hook 'edgeperf_runtime'"):
        Registry([extension(edgeperf_runtime=[])])
    with pytest.raises(UsageError, match="edgeperf_runtimes must return a list"):
        Registry([extension(edgeperf_runtimes=runtime())])
    unmarked = extension()
    unmarked.edgeperf_runtimes = list
    with pytest.raises(UsageError, match=r"in mine\.py needs the decorator"):
        Registry([unmarked])


@pytest.mark.parametrize(
    ("profile", "why"),
    [
        (made([cpu(node("a"), 1), cpu(node("a"), 2)], iterations=3), "an id of its own"),
        (made([cpu(node("a"), 1)], iterations=3, overhead=999), "must be in one unit"),
        (made([cpu(node("a"), 1)], iterations=4), "as many inferences as it is asked for"),
    ],
)
def test_a_runtime_that_breaks_a_rule_does_not_conform(make_profiler, profile, why):
    mine = runtime(plan=lambda *_: HostPlan(lambda _: profile))
    profiler = make_profiler({"plugins": [extension(edgeperf_runtimes=[mine])]})
    with pytest.raises(CheckFailed, match=f"(?s)does not conform.*{why}"):
        check_runtime(profiler, __file__, runtime="mine", rounds=1)


def test_a_transport_that_loses_stderr_does_not_conform(make_profiler):
    class Lossy:
        default_python, close, disconnect = "python3", list, list

        def start(self, script):
            return ChildProcess(["sh", "-c", f"exec 2>/dev/null; {script}"])

    plugin = extension(edgeperf_board_kinds=[BoardKind("lossy", lambda _: Lossy())])
    with pytest.raises(CheckFailed, match="stderr must come whole"):
        check_board(make_profiler({"plugins": [plugin]}, url="lossy://")._board)
