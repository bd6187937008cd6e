"""The host itself as a board."""

import sys

from pytest_edgeperf.boards.child import ChildProcess
from pytest_edgeperf.boards.transport import Transport
from pytest_edgeperf.errors import BoardError
from pytest_edgeperf.hookspecs import hookimpl


class LocalTransport:
    default_python = sys.executable

    def start(self, script: str) -> ChildProcess:
        try:
            return ChildProcess(["/bin/sh", "-c", script])
        except OSError as error:
            raise BoardError(f"the local board cannot start /bin/sh: {error.strerror}") from error

    def disconnect(self) -> None:
        """There is no link."""

    close = disconnect


@hookimpl
def edgeperf_transport(scheme: str) -> Transport | None:
    return LocalTransport() if scheme == "local" else None
