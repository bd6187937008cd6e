"""Which folder's pyproject.toml holds the settings of a test, or of the whole run."""

import os
from pathlib import Path

import pytest

from pytest_edgeperf.pyproject import configured_folder, table_in

_OPTIONS_WITH_PATHS = {
    "--edgeperf-baselines",
    "--edgeperf-store",
    "--edgeperf-report",
    "--edgeperf-against",
}
# The files by which pytest finds its root folder.
_ROOT_FILES = ("pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg", "setup.py")


def settings_folder(config: pytest.Config, test_folder: Path | None = None) -> Path:
    """Find the settings of a folder of tests, or else those of the run as a whole."""
    root = _root(config)
    if _user_chose_root(config) and table_in(root) is not None:
        return root
    if test_folder and (nearest := configured_folder(test_folder)):
        return nearest
    return configured_folder(root) or root


def _user_chose_root(config: pytest.Config) -> bool:
    return bool(config.getoption("rootdir") or config.getoption("inifilename"))


def _root(config: pytest.Config) -> Path:
    """Return the root folder as it would be without our options.

    pytest chooses its own before it knows them, and so takes the value in `--edgeperf-store DIR`
    for a place to test as soon as it exists. Every test's id would change from run to run.
    """
    words = {str(word) for word in config.invocation_params.args}
    words.update(os.getenv("PYTEST_ADDOPTS", "").split())
    if _user_chose_root(config) or words.isdisjoint(_OPTIONS_WITH_PATHS):
        return config.rootpath
    start = _common_ancestor_of_tests(config)
    for folder in (start, *start.parents):
        if any((folder / name).is_file() for name in _ROOT_FILES):
            return folder
    return Path(os.path.commonpath([config.invocation_params.dir, start]))


def _common_ancestor_of_tests(config: pytest.Config) -> Path:
    working_folder = config.invocation_params.dir
    tested = []
    for argument in config.getoption("file_or_dir"):
        path = working_folder / argument.partition("::")[0]
        if path.exists():
            tested.append(os.path.abspath(path))
    if not tested:
        return working_folder
    return Path(os.path.commonpath(tested))
