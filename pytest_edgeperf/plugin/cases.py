"""Describes a test of pytest's for the core: its parameters, and the command that runs it."""

import os
import re
import shlex
from collections.abc import Sequence

import pytest

from pytest_edgeperf.baselines.fingerprints import fingerprint
from pytest_edgeperf.boards.settings import BoardSettings
from pytest_edgeperf.disclosure import Disclosure
from pytest_edgeperf.masking import masked
from pytest_edgeperf.plugin.suite import Suite
from pytest_edgeperf.regression.case import Case

# As in <Config object at 0x7f3a2c1d>.
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
# By the name of its value, each option that decides which baseline a test has.
_OPTIONS_TO_REPEAT = {
    "inifilename": "--config-file",
    "rootdir": "--rootdir",
    "edgeperf_baselines": "--edgeperf-baselines",
    "edgeperf_store": "--edgeperf-store",
}


def case_of(
    item: pytest.Item, suite: Suite, board: BoardSettings, cases: Sequence[pytest.Item]
) -> Case:
    """`cases` are all the tests that the item's function gave."""
    on_this_board = [case for case in cases if _parameters(case).get("edge_board", board) == board]
    return Case(
        file=item.path,
        command=_command(item, suite, board),
        parameter_ids=item.name.partition("[")[2],
        numbered_parameters=_numbered_parameters(item, suite),
        all_ids=frozenset(map(suite.test_id, on_this_board)),
    )


def _parameters(item: pytest.Item) -> dict[str, object]:
    callspec = getattr(item, "callspec", None)
    return callspec.params if callspec else {}


def _numbered_parameters(item: pytest.Item, suite: Suite) -> str | None:
    """Fingerprint the values whose ids, such as model0, say only where they are in a list."""
    texts = []
    for name, value in sorted(_parameters(item).items()):
        if re.search(rf"[\[-]{re.escape(name)}\d+[\]-]", item.name):
            texts.append(_ADDRESS.sub("", repr(value)))
    if not texts:
        return None
    return fingerprint("parameters", Disclosure(suite.settings.root).portable("\n".join(texts)))


def _command(item: pytest.Item, suite: Suite, board: BoardSettings) -> str:
    config = item.config
    file = os.path.relpath(item.path, config.invocation_params.dir)
    names = suite.test_id(item).partition("::")[2]
    words = ["pytest", f"{file}::{names}"]
    for choice in config.getoption("edgeperf_board") or ():
        if [chosen.name for chosen in suite.settings.choose([choice])] == [board.name]:
            words.append(f"--edgeperf-board={choice}")
    for name, option in _OPTIONS_TO_REPEAT.items():
        if value := config.getoption(name):
            words.append(f"{option}={_without_password(value)}")
    return shlex.join(words)


def _without_password(path_or_url: str) -> str:
    """A store's URL may hold a login, or a signature in its query."""
    if "://" not in path_or_url:
        return path_or_url
    return masked(path_or_url.partition("?")[0], {})
