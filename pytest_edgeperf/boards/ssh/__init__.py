"""Boards behind ssh:// URLs."""

from pathlib import Path

from pytest_edgeperf.boards.declaration import BoardKind, Setting
from pytest_edgeperf.boards.settings import BoardSettings
from pytest_edgeperf.boards.transport import Transport
from pytest_edgeperf.hookspecs import hookimpl

#: The keys of every kind of board that is reached over SSH.
SSH_SETTINGS = (
    Setting("identity", Path),
    Setting("known_hosts", Path),
    Setting("ssh_config", Path),
    Setting("password_env", str),
    Setting("jump", str),
    Setting("accept_new_host_key", bool, default=False),
)


def _make_transport(settings: BoardSettings) -> Transport:
    # paramiko is slow to import.
    from pytest_edgeperf.boards.ssh.transport import SshTransport

    return SshTransport(settings)


@hookimpl
def edgeperf_board_kinds() -> list[BoardKind]:
    return [BoardKind("ssh", _make_transport, SSH_SETTINGS)]
