"""Boards behind ssh:// URLs."""

from pytest_edgeperf.boards.transport import Transport
from pytest_edgeperf.hookspecs import hookimpl
from pytest_edgeperf.settings import BoardSettings


@hookimpl
def edgeperf_transport(scheme: str, settings: BoardSettings) -> Transport | None:
    if scheme != "ssh":
        return None
    from pytest_edgeperf.boards.ssh.transport import SshTransport

    return SshTransport(settings)
