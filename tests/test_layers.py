import ast
import graphlib
import inspect
import re
import subprocess
import sys

import pytest_edgeperf
from pytest_edgeperf import extend, settings
from tests.support.tools import ROOT

PACKAGE = ROOT / "pytest_edgeperf"
ORDER = [
    "agent",
    "profile",
    "compare",
    "boards",
    "runtimes",
    "store",
    "capture",
    "experiment",
    "reports",
]
RANK = {name: rank for rank, name in enumerate(ORDER)} | {"plugin": 99, "cli": 99, "extend": 99}


def imports(path, typing=True):
    tree = ast.parse(path.read_text())
    tree.body = [node for node in tree.body if typing or not isinstance(node, ast.If)]
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            parts = node.module.split(".")
            for alias in node.names:
                is_module = ROOT.joinpath(*parts, f"{alias.name}.py").is_file()
                yield [*parts, alias.name] if is_module else parts


def test_each_folder_imports_only_from_those_below_it():
    wrong = []
    for path in PACKAGE.glob("*/**/*.py"):
        folder = path.relative_to(PACKAGE).parts[0]
        for top, below, *_ in ([*parts, ""] for parts in imports(path)):
            upward = (
                top == "pytest_edgeperf" and below != folder and RANK.get(below, 0) >= RANK[folder]
            )
            if upward or (top == "pytest" and folder != "plugin"):
                wrong.append(f"{path.relative_to(PACKAGE)} imports {top}.{below}")
    assert wrong == []


def test_no_modules_import_each_other():
    modules = {
        ".".join(p.relative_to(ROOT).with_suffix("").parts): p for p in PACKAGE.rglob("*.py")
    }
    needs = {
        name.removesuffix(".__init__"): {".".join(parts) for parts in imports(path, typing=False)}
        for name, path in modules.items()
    }
    for name, own in needs.items():
        own.discard(name)
    assert set(needs) <= set(graphlib.TopologicalSorter(needs).static_order())


def test_every_public_name_option_and_setting_is_in_the_manual():
    manual = "".join(path.read_text() for path in ROOT.glob("docs/**/*.md"))
    names = {*pytest_edgeperf.__all__, *extend.__all__, *settings._KEYS, *settings._BOARD_KEYS}
    names |= set(inspect.signature(pytest_edgeperf.Bench.profile).parameters) - {"self"}
    for front in ("plugin/options.py", "cli/arguments.py"):
        names |= set(re.findall(r'"(--[\w-]+)"', (PACKAGE / front).read_text()))
    assert {name for name in names if not re.search(rf"\W{name}\b", manual)} == set()


def test_the_agent_is_python_3_8():
    sources = list((PACKAGE / "agent").glob("*.py"))
    assert all(ast.parse(path.read_text(), feature_version=(3, 8)) for path in sources)


def test_an_unused_plugin_and_the_commands_help_load_nothing_heavy(tmp_path):
    (tmp_path / "test_plain.py").write_text(
        "import sys, pytest_edgeperf.cli\n"
        "def test_light(pytestconfig):\n"
        "    assert pytestconfig.pluginmanager.has_plugin('edgeperf')\n"
        "    assert not {'numpy', 'pandas', 'scipy', 'paramiko', 'fsspec'} & set(sys.modules)\n"
    )
    done = subprocess.run(
        [sys.executable, "-m", "pytest"], cwd=tmp_path, capture_output=True, text=True
    )
    assert "1 passed" in done.stdout, done.stdout
