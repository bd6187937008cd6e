"""Command-line options, laid over their twins in pyproject.toml."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from pytest_edgeperf.defaults import ALLOWANCES, BASELINES
from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.pyproject import configured_folder, table_in

if TYPE_CHECKING:
    from pytest_edgeperf.settings import Settings

_PATH_OPTIONS = {
    "--edgeperf-baselines",
    "--edgeperf-store",
    "--edgeperf-report",
    "--edgeperf-against",
}
_ROOT_FILES = ("pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg", "setup.py")


def add_options(parser: pytest.Parser) -> None:
    add = parser.getgroup("edgeperf", "latency of ML models on boards").addoption
    add(
        "--edgeperf-board",
        action="append",
        metavar="BOARD",
        help="run on this board: a name, NAME=URL or a URL such as ssh://user@host (repeatable)",
    )
    add(
        "--edgeperf-update",
        action="store_true",
        help="accept what is measured as the baseline, in tests whose other checks pass",
    )
    add("--edgeperf-update-new", action="store_true", help="write only the missing baselines")
    add(
        "--edgeperf-allow",
        action="append",
        choices=ALLOWANCES,
        help="new: only warn of a missing baseline; unpaired: compare with stored figures when "
        "the baseline's model cannot be run again (repeatable)",
    )
    add("--edgeperf-strict", action="store_true", help="fail on an inconclusive comparison")
    add(
        "--edgeperf-baselines", metavar="DIR", help="default: edgeperf-baselines in the root folder"
    )
    add(
        "--edgeperf-store",
        metavar="URL",
        help="folder or fsspec URL for history and each baseline's model (default: .edgeperf)",
    )
    add(
        "--edgeperf-against",
        metavar="REF",
        help="compare with the run of a git commit, branch, tag or merge base (main...HEAD)",
    )
    add("--edgeperf-no-history", action="store_true", help="add no record of this run to the store")
    add(
        "--edgeperf-report",
        action="append",
        metavar="PATH",
        help="write a .html, .md or .json report (repeatable)",
    )
    add(
        "--edgeperf-no-junit-properties",
        action="store_true",
        help="add no properties to JUnit test cases, for tools that refuse them",
    )
    add(
        "--edgeperf-benchmark-layers",
        action="store_true",
        help="give pytest-benchmark each layer as well as the total",
    )


def is_configured(config: pytest.Config) -> bool:
    """Whether an option, pyproject.toml or a folder of baselines speaks of this plugin."""
    if any(value for key, value in vars(config.option).items() if key.startswith("edgeperf_")):
        return True
    return bool(configured_folder(config.rootpath)) or (config.rootpath / BASELINES).exists()


def settings_folder(config: pytest.Config, tests: Path | None = None) -> Path:
    """Where the settings of a folder of tests are, or else those of the run as a whole."""
    root = _root(config)
    if _chosen(config) and table_in(root) is not None:
        return root
    return (tests and configured_folder(tests)) or configured_folder(root) or root


def read_settings(config: pytest.Config, folder: Path, plugins: Sequence[object]) -> Settings:
    from pytest_edgeperf.reports.formats import check_report_name
    from pytest_edgeperf.settings import Settings, load_settings

    options = ((f.name, config.getoption(f"edgeperf_{f.name}", None)) for f in fields(Settings))
    given = {key: value for key, value in options if value}
    for key in ("history", "junit_properties"):
        if config.getoption(f"edgeperf_no_{key}"):
            given[key] = False

    # Paths on the command line start where it was typed, those in the file at the root folder.
    def typed(path: str) -> str:
        return path if "://" in path else str(config.invocation_params.dir / path)

    for key in {"baselines", "store"} & given.keys():
        given[key] = typed(given[key])
    if "report" in given:
        given["report"] = list(map(typed, given["report"]))
    settings = replace(load_settings(folder, plugins), **given)
    for path in settings.report:
        check_report_name(path)
    if settings.against and (settings.update or settings.update_new):
        raise UsageError("an update compares nothing, so it cannot go with --edgeperf-against")
    return settings


def _chosen(config: pytest.Config) -> bool:
    return bool(config.getoption("rootdir") or config.getoption("inifilename"))


def _root(config: pytest.Config) -> Path:
    """The root folder, as it would be without our options.

    pytest chooses its own before it knows them, and so takes the value in `--edgeperf-store DIR`
    for a place to test as soon as it exists. Every test's id would change from run to run.
    """
    words = {*map(str, config.invocation_params.args), *os.getenv("PYTEST_ADDOPTS", "").split()}
    if _chosen(config) or not words & _PATH_OPTIONS:
        return config.rootpath
    here = config.invocation_params.dir
    tested = (here / word.partition("::")[0] for word in config.getoption("file_or_dir"))
    start = Path(os.path.commonpath([os.path.abspath(p) for p in tested if p.exists()] or [here]))
    marked = (f for f in (start, *start.parents) if any((f / n).is_file() for n in _ROOT_FILES))
    return next(marked, None) or Path(os.path.commonpath([here, start]))
