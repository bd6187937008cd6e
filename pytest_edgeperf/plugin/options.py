"""Command-line options, laid over their twins in pyproject.toml."""

from dataclasses import replace

import pytest

from pytest_edgeperf.errors import UsageError
from pytest_edgeperf.settings import ALLOWANCES, Settings, load_settings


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
        help="folder or fsspec URL that keeps each baseline's model (default: .edgeperf)",
    )
    add("--edgeperf-report", action="append", metavar="PATH", help="write a .json report")


def read_settings(config: pytest.Config) -> Settings:
    keys = ("board", "update", "update_new", "allow", "strict", "baselines", "store", "report")
    given = {key: value for key in keys if (value := config.getoption(f"edgeperf_{key}"))}

    # Paths on the command line start where it was typed, those in the file at the root folder.
    def typed(path: str) -> str:
        return path if "://" in path else str(config.invocation_params.dir / path)

    for key in {"baselines", "store"} & given.keys():
        given[key] = typed(given[key])
    if "report" in given:
        given["report"] = list(map(typed, given["report"]))
    settings = replace(load_settings(config.rootpath), **given)
    for path in settings.report:
        if not path.endswith(".json"):
            raise UsageError(f"cannot write the report {path}: its name must end in .json")
    return settings
