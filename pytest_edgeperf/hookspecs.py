"""The hooks through which runtimes, boards, metrics and trace readers register.

pytest imports this module at every start, so it imports little.
"""

from __future__ import annotations

import importlib
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import pluggy

from pytest_edgeperf.errors import UsageError

if TYPE_CHECKING:
    from pytest_edgeperf.boards.declaration import BoardKind
    from pytest_edgeperf.contract.runtime import Runtime
    from pytest_edgeperf.contract.trace import TraceFile
    from pytest_edgeperf.profile.metric import Metric
    from pytest_edgeperf.profile.profile import Profile

#: The start of each hook's name, and the group of extensions' entry points.
PROJECT = "edgeperf"
hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)


class Hooks:
    """The functions that an extension may define, each with the decorator `hookimpl`."""

    @hookspec
    def edgeperf_runtimes(self) -> list[Runtime] | None:
        """Return runtimes that `profile()` can use."""

    @hookspec
    def edgeperf_board_kinds(self) -> list[BoardKind] | None:
        """Return kinds of board, each with its URL scheme and its own settings."""

    @hookspec
    def edgeperf_metrics(self) -> list[Metric] | None:
        """Return metrics to measure, compare and report beside the built-in ones."""

    @hookspec(firstresult=True)
    def edgeperf_read_trace(self, trace: TraceFile) -> Profile | None:
        """Return the profile in a trace, or None if its `head` or `text` is not of your format."""


def load_hooks(built_in: Iterable[str], plugins: Iterable[object]) -> pluggy.HookRelay:
    """Register extensions, and return their hooks. The last to register is asked first.

    Args:
        built_in: The names of the modules that register first. Every entry point follows them.
        plugins: The extensions that register last, such as a conftest.py.
    """
    manager = pluggy.PluginManager(PROJECT)
    manager.add_hookspecs(Hooks)
    modules = [importlib.import_module(name) for name in built_in]
    for index, extension in enumerate([*modules, *_load_entry_points(), *plugins]):
        if not manager.is_registered(extension):
            _register(manager, extension, index)
    return manager.hook


def gathered(hook: pluggy.HookCaller) -> list[Any]:
    """Call a hook that returns lists, and join them in the order in which extensions registered."""
    items: list[Any] = []
    for answer in reversed(hook()):
        if not isinstance(answer, Iterable):
            raise UsageError(f"{hook.name} must return a list, and one returned {answer!r}")
        items.extend(answer)
    return items


def _load_entry_points() -> list[object]:
    from importlib.metadata import entry_points

    extensions = []
    for entry in entry_points(group=PROJECT):
        try:
            extensions.append(entry.load())
        except Exception as error:
            raise UsageError(f"the extension {entry.name} does not load: {error!r}") from error
    return extensions


def _register(manager: pluggy.PluginManager, extension: object, index: int) -> None:
    """Register one extension. Raise UsageError if it has a hook that would never be called."""
    name = getattr(extension, "__file__", None) or repr(extension)
    for attribute in dir(extension):
        is_hook = attribute.startswith(PROJECT) and attribute in vars(Hooks)
        if is_hook and manager.parse_hookimpl_opts(extension, attribute) is None:
            raise UsageError(f"{attribute} in {name} needs the decorator @pytest_edgeperf.hookimpl")
    try:
        # pluggy wants a different name for each, which the index ensures.
        manager.register(extension, f"{index}: {name}")
        manager.check_pending()
    except pluggy.PluginValidationError as error:
        raise UsageError(f"the extension {name} is refused: {error}") from None
