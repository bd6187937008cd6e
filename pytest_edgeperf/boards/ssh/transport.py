"""Commands over one SSH connection."""

import contextlib
import logging
import shlex
import socket
import threading

import paramiko

from pytest_edgeperf.boards.ssh.hostkeys import KnownKeys
from pytest_edgeperf.boards.ssh.login import log_in
from pytest_edgeperf.boards.ssh.target import Target, resolve
from pytest_edgeperf.errors import BoardError
from pytest_edgeperf.settings import BoardSettings

_LINK_ERRORS = (paramiko.SSHException, OSError, EOFError)
_ANSWER_TIMEOUT = 20
# paramiko logs a traceback for each failure that it also raises.
_LOG = "pytest_edgeperf.ssh"
logging.getLogger(_LOG).addHandler(logging.NullHandler())
logging.getLogger(_LOG).propagate = False


class SshProcess:
    def __init__(self, channel: paramiko.Channel) -> None:
        self._channel = channel

    def write(self, data: bytes) -> None:
        try:
            self._channel.sendall(data)
        except _LINK_ERRORS as error:
            raise BrokenPipeError from error

    def close_stdin(self) -> None:
        with contextlib.suppress(*_LINK_ERRORS):
            self._channel.shutdown_write()

    def read_stdout(self) -> bytes:
        with contextlib.suppress(*_LINK_ERRORS):
            return self._channel.recv(1 << 20)
        return b""

    def read_stderr(self) -> bytes:
        with contextlib.suppress(*_LINK_ERRORS):
            return self._channel.recv_stderr(1 << 20)
        return b""

    def wait(self) -> int | None:
        status = self._channel.recv_exit_status()
        return None if status == -1 else status

    def close(self) -> None:
        self.close_stdin()
        with contextlib.suppress(*_LINK_ERRORS):
            self._channel.close()


class SshTransport:
    default_python = "python3"

    def __init__(self, settings: BoardSettings) -> None:
        self._settings = settings
        self._link: paramiko.Transport | None = None

    def start(self, script: str) -> SshProcess:
        if self._link is None or not self._link.is_active():
            self._link = self._connect(resolve(self._settings))
        # exec_command has no deadline of its own; closing the link ends its wait.
        deadline = threading.Timer(_ANSWER_TIMEOUT, self._link.close)
        deadline.start()
        try:
            channel = self._link.open_session(timeout=_ANSWER_TIMEOUT)
            # The login shell may be fish or csh.
            channel.exec_command(f"exec sh -c {shlex.quote(script)}")
        except _LINK_ERRORS as error:
            self.close()
            raise BoardError(f"the link to {self._settings.name} was lost: {error}") from error
        finally:
            deadline.cancel()
        return SshProcess(channel)

    def close(self) -> None:
        if self._link:
            self._link.close()

    def _connect(self, target: Target) -> paramiko.Transport:
        known = KnownKeys(target)
        with contextlib.ExitStack() as on_failure:
            try:
                link = paramiko.Transport(_socket(target))
                on_failure.callback(link.close)
                link.set_log_channel(_LOG)
                link.banner_timeout = link.auth_timeout = target.connect_timeout
                options = link.get_security_options()
                options.key_types = known.prefer(tuple(options.key_types))
                link.start_client(timeout=2 * target.connect_timeout)
                known.verify(link.get_remote_server_key())
                log_in(link, target)
            except _LINK_ERRORS as error:
                why = getattr(error, "strerror", None) or str(error) or "the connection was closed"
                raise BoardError(
                    f"cannot reach {self._settings.name} at {target}: {why}. "
                    "Check that the board is on and that ssh can log in to it."
                ) from error
            on_failure.pop_all()
        return link


def _socket(target: Target) -> socket.socket | paramiko.ProxyCommand:
    if proxy := target.proxy_command:
        return paramiko.ProxyCommand(
            shlex.join(["sh", "-c", proxy] if isinstance(proxy, str) else proxy)
        )
    connection = socket.create_connection((target.host, target.port), target.connect_timeout)
    # paramiko leaves Nagle's algorithm on, which adds 40 ms to every command.
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return connection
