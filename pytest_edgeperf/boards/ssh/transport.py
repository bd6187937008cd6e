"""Commands over one SSH connection."""

import contextlib
import logging
import queue
import socket
import threading
from dataclasses import replace

import paramiko

from pytest_edgeperf.boards.settings import BoardSettings
from pytest_edgeperf.boards.ssh.hostkeys import KnownKeys
from pytest_edgeperf.boards.ssh.login import log_in
from pytest_edgeperf.boards.ssh.proxy import through
from pytest_edgeperf.boards.ssh.target import Target, resolve
from pytest_edgeperf.boards.transport import LinkLost, as_command
from pytest_edgeperf.errors import BoardError

_LINK_ERRORS = (paramiko.SSHException, OSError, EOFError)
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

    def close(self) -> None:
        self.close_stdin()
        # If a process outlives its channel, Dropbear takes its exit for that of the next command.
        self._channel.status_event.wait(1)
        with contextlib.suppress(*_LINK_ERRORS):
            self._channel.close()


class _Link(paramiko.Transport):
    #: paramiko would always ask for a certificate last, and so never be shown one.
    wanted_keys: tuple[str, ...] = ()

    @property
    def preferred_keys(self) -> tuple[str, ...]:
        return self.wanted_keys or tuple(super().preferred_keys)


class SshTransport:
    default_python = "python3"

    def __init__(self, settings: BoardSettings, password: str | None = None) -> None:
        self._settings = settings
        self._password = password
        #: Each jump host's link, then the board's.
        self._links: list[paramiko.Transport] = []
        self._spare: queue.SimpleQueue[paramiko.Channel | None] | None = None

    def start(self, script: str) -> SshProcess:
        if not self._links or not self._links[-1].is_active():
            self.disconnect()
            try:
                self._connect(replace(resolve(self._settings), password=self._password))
            except BaseException:
                self.disconnect()
                raise
        link, limit = self._links[-1], self._settings.link_timeout
        # exec_command has no deadline of its own; closing the link ends its wait.
        deadline = threading.Timer(limit, link.close)
        deadline.start()
        try:
            channel = self._session(link)
            channel.exec_command(as_command(script))
        except _LINK_ERRORS as error:
            raise LinkLost(f"the link to {self._settings.name} was lost: {error}") from error
        finally:
            deadline.cancel()
        return SshProcess(channel)

    def disconnect(self) -> None:
        links, self._links, self._spare = self._links, [], None
        for link in reversed(links):
            with contextlib.suppress(*_LINK_ERRORS):
                link.close()

    close = disconnect

    def _session(self, link: paramiko.Transport) -> paramiko.Channel:
        """Opening one takes a round trip, so the next is opened while this one is in use."""
        limit = self._settings.link_timeout
        channel = self._spare.get() if self._spare else None
        if channel is None or channel.closed:
            channel = link.open_session(timeout=limit)
        # Dropbear closes a session that has no command yet whenever another command ends.
        if "OpenSSH" not in link.remote_version:
            return channel
        spare = self._spare = queue.SimpleQueue()

        def open_spare() -> None:
            opened = None
            try:
                with contextlib.suppress(*_LINK_ERRORS):
                    opened = link.open_session(timeout=limit)
            finally:
                spare.put(opened)

        threading.Thread(target=open_spare, daemon=True).start()
        return channel

    def _connect(self, target: Target) -> paramiko.Transport:
        known, limit = KnownKeys(target), self._settings.link_timeout
        try:
            link = _Link(self._socket(target))
            self._links.append(link)
            link.set_log_channel(_LOG)
            link.banner_timeout = link.auth_timeout = limit
            link.wanted_keys = known.prefer(link.preferred_keys)
            # GCM needs no separate MAC, which would take most of an upload's time.
            security = link.get_security_options()
            security.ciphers = sorted(security.ciphers, key=lambda name: "gcm" not in name)
            link.start_client(timeout=limit)
            log_in(link, target, known.verify(link.get_remote_server_key()))
        except paramiko.ssh_exception.IncompatiblePeer as error:
            raise BoardError(
                f"{target} offers only algorithms that are no longer accepted, such as ssh-rsa "
                f"with SHA-1 ({error}). Give it an Ed25519 or ECDSA host key, update its SSH "
                "server, or install paramiko 4."
            ) from error
        except _LINK_ERRORS as error:
            why = getattr(error, "strerror", None) or str(error) or "the connection was closed"
            raise LinkLost(
                f"cannot reach {self._settings.name} at {target}: {why}. "
                "Check that the board is on and that ssh can log in to it."
            ) from error
        return link

    def _socket(self, target: Target) -> socket.socket | paramiko.Channel:
        address, limit = (target.host, target.port), self._settings.link_timeout
        if target.jump:
            jump = self._connect(target.jump)
            return jump.open_channel("direct-tcpip", address, ("127.0.0.1", 0), timeout=limit)
        if target.proxy_command:
            return through(target.proxy_command)
        source = (target.bind_address, 0) if target.bind_address else None
        connection = socket.create_connection(address, limit, source)
        # paramiko leaves Nagle's algorithm on, which adds 40 ms to every command.
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connection
