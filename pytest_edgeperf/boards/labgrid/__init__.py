"""Boards behind labgrid:// URLs: a place is reserved by its tags, and then reached over SSH."""

import importlib.util
import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, parse_qsl, quote, urlsplit

from pytest_edgeperf.boards.declaration import BoardKind
from pytest_edgeperf.boards.settings import BoardSettings
from pytest_edgeperf.boards.ssh import SSH_SETTINGS
from pytest_edgeperf.boards.transport import Process, Transport
from pytest_edgeperf.errors import BoardError, UsageError
from pytest_edgeperf.hookspecs import hookimpl

_RESERVATION_PROGRAM = Path(__file__).with_name("reservation.py")


class LabgridTransport:
    """The `Transport` that reserves a place when it is first used, and keeps it until `close`."""

    default_python = "python3"

    def __init__(self, settings: BoardSettings) -> None:
        url = urlsplit(settings.url)
        self._settings = settings
        self._coordinator = url.netloc or os.environ.get("LG_COORDINATOR")
        self._tags = dict(parse_qsl(url.query))
        if not self._tags or not self._coordinator:
            raise UsageError(
                f"the URL of {settings.name} must look like labgrid://HOST:PORT?board=rpi4"
            )
        if not importlib.util.find_spec("labgrid"):
            raise UsageError("labgrid:// boards need labgrid: install pytest-edgeperf[labgrid]")
        self._reservation: subprocess.Popen[bytes] | None = None
        #: The way to the place, once there is one.
        self._ssh: Transport | None = None
        #: Why there is no place. It is not waited for twice.
        self._refusal: BoardError | None = None

    def start(self, script: str) -> Process:
        if self._refusal:
            raise self._refusal
        if self._ssh is None:
            self._ssh = self._ssh_to(self._reserve())
        return self._ssh.start(script)

    def disconnect(self) -> None:
        if self._ssh:
            self._ssh.disconnect()

    def close(self) -> None:
        self.disconnect()
        reservation = self._reservation
        self._reservation = None
        self._ssh = None
        self._refusal = None
        if reservation:
            # This ends its stdin. It has its own deadline for the release.
            reservation.communicate()

    def _reserve(self) -> dict[str, Any]:
        """Wait for a place, and return the parameters of its NetworkService."""
        arguments = {
            "coordinator": self._coordinator,
            "tags": self._tags,
            "lock_timeout": self._settings.lock_timeout,
            "link_timeout": self._settings.link_timeout,
        }
        self._reservation = subprocess.Popen(
            [sys.executable, str(_RESERVATION_PROGRAM), json.dumps(arguments)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        assert self._reservation.stdout
        line = self._reservation.stdout.readline()
        reply: dict[str, Any] = json.loads(line) if line else {"error": "its client failed"}
        if "error" in reply:
            self._refusal = BoardError(
                f"labgrid at {self._coordinator} gave no place for {self._settings.name}: "
                f"{reply['error']}"
            )
            raise self._refusal
        return reply

    def _ssh_to(self, service: dict[str, Any]) -> Transport:
        """Return the way to a place, from the parameters of its NetworkService."""
        # paramiko is slow to import.
        from pytest_edgeperf.boards.ssh.transport import SshTransport

        host = service["address"]
        is_ipv6 = ":" in host
        if is_ipv6:
            host = f"[{host}]"
        user = quote(service["username"], safe="")
        url = f"ssh://{user}@{host}:{service.get('port') or 22}"

        jump = self._settings.jump
        extra = service.get("extra") or {}
        if not jump and extra.get("proxy_required"):
            jump = extra.get("proxy")
        settings = replace(self._settings, url=url, own={**self._settings.own, "jump": jump})
        return SshTransport(settings, service.get("password"))


def _name_from_tags(url: SplitResult) -> str:
    return "-".join(value for _, value in parse_qsl(url.query))


@hookimpl
def edgeperf_board_kinds() -> list[BoardKind]:
    kind = BoardKind(
        "labgrid", LabgridTransport, SSH_SETTINGS, board_name=_name_from_tags, pooled=True
    )
    return [kind]
