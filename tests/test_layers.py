import ast
import graphlib
import inspect
import re
import subprocess
import sys

import pytest

import pytest_edgeperf
from pytest_edgeperf import cli, extend, settings
from pytest_edgeperf.boards.kinds import BoardKinds
from pytest_edgeperf.contract.registry import Registry
from pytest_edgeperf.request.request import ARGUMENTS
from tests.support.tools import ROOT

PACKAGE = ROOT / "pytest_edgeperf"
ORDER = [
    "agent",
    "profile",
    "compare",
    "formats",
    "boards",
    "request",
    "contract",
    "install",
    "executors",
    "schedule",
    "baselines",
    "project",
    "regression",
    "api",
    "reports",
]
RANK = {name: rank for rank, name in enumerate(ORDER)} | {"plugin": 98, "cli": 98, "runtimes": 99}
ON_BOARD = ("driver", "session", "probe", "decoder", "gpu_driver")
ON_BOARD += tuple(path.stem for path in PACKAGE.glob("runtimes/litert/lite_*.py"))
RUNTIMES = [path for path in (PACKAGE / "runtimes").iterdir() if (path / "__init__.py").exists()]


def imports(path):
    tree = ast.parse(path.read_text())
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            parts = node.module.split(".")
            for alias in node.names:
                folder = ROOT.joinpath(*parts, alias.name)
                is_module = folder.is_dir() or folder.with_suffix(".py").is_file()
                yield [*parts, alias.name] if is_module else parts


def test_each_folder_imports_only_from_those_below_it():
    wrong = []
    for path in (*PACKAGE.glob("*/**/*.py"), PACKAGE / "project.py"):
        folder = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        for parts in imports(path):
            # The registry lists the folder of the runtimes, and names nothing in it.
            if parts == ["pytest_edgeperf", "runtimes"] and path.name == "registry.py":
                continue
            top, below, *_ = *parts, ""
            above = RANK.get(below, 99 * (below == "extend") - 1) >= RANK[folder]
            upward = top == "pytest_edgeperf" and folder not in (below, "runtimes") and above
            if upward or (top == "pytest" and folder != "plugin"):
                wrong.append(f"{path.relative_to(PACKAGE)} imports {top}.{below}")
    assert wrong == []


@pytest.mark.parametrize("folder", RUNTIMES, ids=lambda path: path.name)
def test_a_runtime_reaches_the_core_only_through_extend_and_formats(folder):
    for path in folder.rglob("*.py"):
        doors = ["agent"] if path.stem in ON_BOARD else ["extend", "formats"]
        allowed = [*([door] for door in doors), ["runtimes", folder.name]]
        for top, *rest in imports(path):
            if top == "pytest_edgeperf":
                assert any(rest[: len(own)] == own for own in allowed), f"{path} imports {rest}"
                assert rest[0] != "agent" or rest == ["agent"], f"{path} imports {rest}"


def test_the_core_names_no_runtime_nor_an_argument_of_one():
    registry = Registry()
    # Four runtimes read .tflite files, so that format is shared.
    names = {*registry.runtimes, *registry.added_arguments, "mlia", "vivante", "etdump"} - {
        "tflite"
    }
    pattern = re.compile("|".join(rf"\b{name}\b" for name in names), re.IGNORECASE)
    core = (path for path in PACKAGE.rglob("*.py") if PACKAGE / "runtimes" not in path.parents)
    assert {path.name: found for path in core if (found := pattern.findall(path.read_text()))} == {}


def test_the_fixture_and_the_manual_have_the_arguments_of_the_table():
    own, beside = set(Registry().added_arguments), {"name", "clock"}
    taken = set(inspect.signature(pytest_edgeperf.Profiler.profile).parameters)
    assert taken - {"self", "model", "added"} == set(ARGUMENTS) - {"packages"} | beside
    page = (ROOT / "docs/api.md").read_text().partition("| Argument |")[2].partition("\n\n")[0]
    listed = re.findall(r"`(\w+)`", "".join(re.findall(r"^\| (.*?) \|", page, re.MULTILINE)))
    assert sorted(listed) == sorted(set(ARGUMENTS) | own | beside)


def test_nothing_above_the_executors_and_boards_tests_their_type():
    kinds = set()
    for path in (*PACKAGE.glob("executors/*.py"), *PACKAGE.glob("boards/**/*.py")):
        kinds.update(
            re.findall(r"^class (\w*(?:Executor|Board|Access|Device))\b", path.read_text(), re.M)
        )
    assert {"AgentExecutor", "FirmwareExecutor", "Board", "ShellAccess"} <= kinds
    tests = []
    for path in PACKAGE.rglob("*.py"):
        if path.relative_to(PACKAGE).parts[0] in ("executors", "boards"):
            continue
        for node in ast.walk(ast.parse(path.read_text())):
            is_test = isinstance(node, ast.Call) and ast.unparse(node.func) in (
                "isinstance",
                "type",
            )
            if is_test or isinstance(node, ast.MatchClass):
                names = set(re.findall(r"\w+", ast.unparse(node)))
                tests += [f"{path.name}: {ast.unparse(node)}" for _ in names & kinds]
    assert tests == []


def test_the_folders_of_tests_mirror_the_packages():
    folders = {path.parent.relative_to(ROOT / "tests") for path in ROOT.glob("tests/**/test_*.py")}
    assert [folder for folder in folders if not (PACKAGE / folder).is_dir()] == []


def test_no_modules_import_each_other_even_for_their_types():
    modules = {
        ".".join(p.relative_to(ROOT).with_suffix("").parts): p for p in PACKAGE.rglob("*.py")
    }
    needs = {
        name.removesuffix(".__init__"): {".".join(parts) for parts in imports(path)}
        for name, path in modules.items()
    }
    for name, own in needs.items():
        own.discard(name)
    assert set(needs) <= set(graphlib.TopologicalSorter(needs).static_order())


def test_every_public_name_option_and_setting_is_in_the_manual(capsys):
    manual = "".join(path.read_text() for path in ROOT.glob("docs/**/*.md"))
    names = {*pytest_edgeperf.__all__, *extend.__all__, *settings.KEYS, *BoardKinds().keys}
    names |= set(re.findall(r'"(--[\w-]+)"', (PACKAGE / "plugin/options.py").read_text()))
    for command in cli.COMMANDS:
        with pytest.raises(SystemExit):
            cli.main([command, "--help"])
        names |= set(re.findall(r"--[\w-]+", capsys.readouterr().out)) - {"--help"}
    assert {name for name in names if not re.search(rf"\W{name}\b", manual)} == set()


def test_the_agent_is_python_3_8():
    sources = [
        *PACKAGE.glob("agent/*.py"),
        *(path for path in PACKAGE.glob("runtimes/*/*.py") if path.stem in ON_BOARD),
    ]
    assert all(ast.parse(path.read_text(), feature_version=(3, 8)) for path in sources)


def test_an_unused_plugin_and_the_commands_help_load_nothing_heavy(tmp_path):
    (tmp_path / "test_plain.py").write_text(
        "import sys, pytest_edgeperf.cli\n"
        "HEAVY = {'numpy', 'pandas', 'scipy', 'paramiko', 'fsspec', 'msgspec'}\n"
        "def test_light(pytestconfig):\n"
        "    assert pytestconfig.pluginmanager.has_plugin('edgeperf')\n"
        "    assert not HEAVY & set(sys.modules)\n"
    )
    done = subprocess.run(
        [sys.executable, "-m", "pytest"], cwd=tmp_path, capture_output=True, text=True
    )
    assert "1 passed" in done.stdout, done.stdout
