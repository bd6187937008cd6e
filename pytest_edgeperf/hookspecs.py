"""The hooks through which runtimes, boards and trace readers register, built-in ones included."""

from __future__ import annotations

import importlib
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import pluggy

from pytest_edgeperf.errors import UsageError

if TYPE_CHECKING:
    from pytest_edgeperf.boards.kinds import BoardKind
    from pytest_edgeperf.boards.settings import BoardSettings
    from pytest_edgeperf.boards.transport import Transport
    from pytest_edgeperf.contract.plans import Runtime
    from pytest_edgeperf.contract.trace import TraceFile
    from pytest_edgeperf.profile.profile import Profile

PROJECT = "edgeperf"
hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)


class Hooks:
    @hookspec
    def edgeperf_runtimes(self) -> list[Runtime] | None:
        """Return runtimes that `profile()` can use."""

    @hookspec
    def edgeperf_board_kinds(self) -> list[BoardKind] | None:
        """Return kinds of board, each with its URL scheme and its own settings."""

    @hookspec(firstresult=True)
    def edgeperf_transport(self, scheme: str, settings: BoardSettings) -> Transport | None:
        """Return a way to reach a board whose URL has this scheme, or None if it is not yours."""

    @hookspec(firstresult=True)
    def edgeperf_read_trace(self, trace: TraceFile) -> Profile | None:
        """Return the profile in a trace, or None if its `head` or `text` is not of your format."""


def load_hooks(built_in: Iterable[str], plugins: Iterable[object]) -> pluggy.HookRelay:
    """The hooks of these modules, of every entry point and of `plugins`; the last answers first."""
    from importlib.metadata import entry_points

    manager = pluggy.PluginManager(PROJECT)
    manager.add_hookspecs(Hooks)
    extensions: list[object] = list(map(importlib.import_module, built_in))
    for entry in entry_points(group=PROJECT):
        try:
            extensions.append(entry.load())
        except Exception as error:
            raise UsageError(f"the extension {entry.name} does not load: {error!r}") from error
    for index, extension in enumerate([*extensions, *plugins]):
        if manager.is_registered(extension):
            continue
        name = getattr(extension, "__file__", None) or repr(extension)
        for hook in vars(Hooks).keys() & set(dir(extension)):
            if hook.startswith(PROJECT) and manager.parse_hookimpl_opts(extension, hook) is None:
                raise UsageError(f"{hook} in {name} needs the decorator @pytest_edgeperf.hookimpl")
        try:
            manager.register(extension, f"{index}: {name}")
            manager.check_pending()
        except pluggy.PluginValidationError as error:
            raise UsageError(f"the extension {name} is refused: {error}") from None
    return manager.hook


def gathered(hook: pluggy.HookCaller) -> list[Any]:
    """All that the extensions list, in the order in which they registered."""
    answers = hook()[::-1]
    for answer in answers:
        if not isinstance(answer, Iterable):
            raise UsageError(f"{hook.name} must return a list, and one returned {answer!r}")
    return [item for answer in answers for item in answer]
