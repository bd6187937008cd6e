import contextlib
import dataclasses
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from _pytest.pytester import SysModulesSnapshot
from hypothesis import HealthCheck, settings
from uv import find_uv_bin

from pytest_edgeperf.api.profiler import Profiler
from pytest_edgeperf.boards.settings import BoardSettings
from pytest_edgeperf.contract.registry import Registry
from pytest_edgeperf.install.python import python_of
from pytest_edgeperf.install.runtimes import install
from pytest_edgeperf.progress import Progress
from pytest_edgeperf.project import Project
from pytest_edgeperf.regression.case import Case
from pytest_edgeperf.settings import Settings
from tests.support.adbd import Adbd
from tests.support.declared import write_model
from tests.support.dropbear import Dropbear
from tests.support.phone import Phone
from tests.support.sshd import Sshd
from tests.support.tools import DATA, MODELS, ROOT, RUNTIMES, TOOLS

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


# pytester moves HOME, and the managed Python would be fetched again in every test.
os.environ.setdefault("EDGEPERF_CACHE_DIR", str(TOOLS / "managed-python"))
# Importing numpy starts threads that spin for 0.1 s, in each process that a test starts. With
# this they still start, but sleep at once.
os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")


def board_settings(name, **keys):
    """From keys as pyproject.toml has them, those of a kind of board among the others."""
    common = {own.name for own in dataclasses.fields(BoardSettings)}
    own = {key: keys.pop(key) for key in keys.keys() - common}
    return BoardSettings(name, **keys, own=own)


@pytest.fixture(autouse=True)
def outside_ci(monkeypatch):
    for name in [
        name
        for name in os.environ
        if name.startswith(("GITHUB_", "CI_COMMIT_", "GIT_", "BRANCH_NAME", "CHANGE_", "CI_MERGE_"))
    ]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def workdir(pytestconfig):
    """A board's work folder that outlives the run, so that runtimes are installed once."""
    return str(pytestconfig.cache.mkdir("board"))


@pytest.fixture(scope="session")
def sshd(tmp_path_factory):
    with Sshd(tmp_path_factory.mktemp("sshd")) as server:
        yield server


@pytest.fixture(scope="session")
def adbd(tmp_path_factory):
    with Adbd(tmp_path_factory.mktemp("adbd")) as server:
        yield server


@pytest.fixture(scope="session")
def phone(tmp_path_factory):
    with Phone(tmp_path_factory.mktemp("phone")) as server:
        yield server


@pytest.fixture
def toybox(tmp_path_factory):
    with Dropbear(tmp_path_factory.mktemp("toybox"), like_android=True) as server:
        yield server


@pytest.fixture
def dropbear(tmp_path_factory):
    with Dropbear(tmp_path_factory.mktemp("dropbear")) as server:
        yield server


@pytest.fixture(scope="session")
def tvm_models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tvm")
    uv = [find_uv_bin(), "run", "-q", "--no-project", "--isolated", "--python", sys.executable]
    packages = ["--with", f"apache-tvm=={RUNTIMES['tvm']}", "--with", "onnx"]
    script = ["python", "-B", DATA / "tvm" / "export.py", folder]
    subprocess.run(
        [*uv, *packages, *script],
        check=True,
        env=os.environ | {"PYTHONPATH": str(ROOT / "example_suite")},
    )
    return folder


@pytest.fixture
def board_keys(workdir, tmp_path):
    return {
        "workdir": workdir,
        "lock": str(tmp_path / "lock"),
        # Tests share that folder but not a lock, so one that made room could take another's files.
        "cache_mb": 1_000_000,
        "python": sys.executable,
        "runtimes": RUNTIMES,
    }


@pytest.fixture
def make_project(tmp_path):
    with contextlib.ExitStack() as stack:

        def make(**options):
            project = Project(Settings(tmp_path, {}, **options), Progress())
            return stack.enter_context(contextlib.closing(project))

        yield make


@pytest.fixture
def make_board(make_project, board_keys):
    return lambda **keys: make_project().board(board_settings("unit", **board_keys | keys))


@pytest.fixture
def installed(make_board):
    """Gives the folder in which a runtime is installed for the tests' own Python."""
    return lambda name: install(python_of(make_board()), Registry().runtimes[name], RUNTIMES[name])


@pytest.fixture
def make_profiler(make_project, board_keys, tmp_path, request):
    """Makes what the edgeperf fixture gives a test; each call is like a new run of pytest."""

    def make(options=None, **keys):
        project = make_project(**options or {})
        board = project.board(board_settings("unit", **board_keys | keys))
        return Profiler(project, board, "t.py::t", tmp_path, Case(file=request.path))

    return make


@pytest.fixture
def profiler(make_profiler):
    return make_profiler()


@pytest.fixture
def record(make_profiler):
    """Records the baseline that later profilers compare with, and returns its path."""

    def record(model, board=None, **arguments):
        profiler = make_profiler({"update": True}, **board or {})
        profiler.profile(model, rounds=2, **arguments).assert_no_regression()
        ((path, staged),) = profiler.baselines.staged.items()
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(staged.text)
        return path

    return record


class Repository:
    """A user's repository, in which pytest runs as its own process."""

    def __init__(self, pytester, board_keys):
        self.pytester = pytester
        self.path = pytester.path
        self._board_keys = board_keys
        self.configure(local={})

    def configure(self, head="", **boards):
        lines = ["[tool.pytest.ini_options]", "[tool.edgeperf]", head]
        for name, keys in boards.items():
            lines.append(f"[tool.edgeperf.boards.{name}]")
            keys = (self._board_keys | keys).items()
            lines += [f"{key} = {_toml(value)}" for key, value in keys if value is not None]
        self.pytester.makepyprojecttoml("\n".join(lines))

    def use_model(self, stem):
        for suffix in (".pte", ".etrecord"):
            shutil.copy(MODELS / f"{stem}{suffix}", self.path / f"model{suffix}")

    def write(self, source):
        self.pytester.makepyfile(test_it=source)

    def run(self, *arguments):
        return self.pytester.runpytest_subprocess(*arguments, timeout=600)

    def run_here(self, *arguments):
        """Several times as quick, for a test that loads no runtime and ends no process."""
        return self.pytester.runpytest_inprocess(*arguments, no_reraise_ctrlc=True)

    def command(self, *words):
        return self.pytester.run(Path(sys.executable).with_name("edgeperf"), *words, timeout=600)

    def results(self, name="report.json"):
        return json.loads((self.path / name).read_text())["results"]

    def baselines(self):
        folder = self.path / "edgeperf-baselines"
        return sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*.json"))


def _toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key} = {_toml(item)}" for key, item in value.items()) + "}"
    return json.dumps(str(value) if isinstance(value, Path) else value)


@pytest.fixture
def project(request, board_keys, monkeypatch):
    # pytester moves HOME, and uv's download cache with it.
    monkeypatch.setenv("UV_CACHE_DIR", str(Path.home() / ".cache" / "uv"))
    monkeypatch.delenv("PYTEST_XDIST_WORKER", raising=False)
    pytester = request.getfixturevalue("pytester")
    # It would unload what a test imported, and native modules cannot be loaded twice.
    pytester._sys_modules_snapshot.restore = lambda: None
    monkeypatch.setenv("PYTEST_ADDOPTS", "-p no:labgrid -p no:hypothesispytest -p no:rerunfailures")
    return Repository(pytester, board_keys)


@pytest.fixture
def declared(project, monkeypatch):
    """A project with one test of one model, whose times are as `write_model` states them."""
    shutil.copy(ROOT / "tests/support/declared.py", project.path / "conftest.py")
    write_model(project.path / "net.times")
    project.write("""
        def test_net(edgeperf):
            edgeperf.profile("net.times").assert_no_regression()
    """)
    options = "--disable-plugin-autoload -p edgeperf -p xdist -p timeout -p no:cacheprovider"
    monkeypatch.setenv("PYTEST_ADDOPTS", f"{options} --edgeperf-report=report.json")
    ignored = "report.json", "std*", "runpytest-*", "__pycache__", ".edgeperf"
    (project.path / ".gitignore").write_text("\n".join(ignored))
    # A file that is written twice within a second would keep its first bytecode.
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")

    def only_the_projects_modules():
        return SysModulesSnapshot(lambda name: not name.endswith(("conftest", "test_it")))

    project.pytester._Pytester__take_sys_modules_snapshot = only_the_projects_modules
    project.run_apart, project.run = project.run, project.run_here
    return project
