"""The hooks through which runtimes, boards and trace readers register, built-in ones included."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pluggy

if TYPE_CHECKING:
    from pytest_edgeperf.boards.transport import Transport
    from pytest_edgeperf.profile.profile import Profile
    from pytest_edgeperf.runtimes.base import Runtime
    from pytest_edgeperf.runtimes.trace import TraceFile
    from pytest_edgeperf.settings import BoardSettings

PROJECT = "edgeperf"
hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)


class Hooks:
    @hookspec
    def edgeperf_runtimes(self) -> list[Runtime] | None:
        """Return runtimes that `profile()` can use."""

    @hookspec(firstresult=True)
    def edgeperf_transport(self, scheme: str, settings: BoardSettings) -> Transport | None:
        """Return a way to reach a board whose URL has this scheme, or None if it is not yours."""

    @hookspec(firstresult=True)
    def edgeperf_read_trace(self, trace: TraceFile) -> Profile | None:
        """Return the profile in a trace, or None if its `head` or `text` is not of your format."""
