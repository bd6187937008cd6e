"""Boards behind labgrid:// URLs: a place is reserved by its tags, and then reached over SSH."""

import importlib.util
import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from urllib.parse import SplitResult, parse_qsl, quote, urlsplit

from pytest_edgeperf.boards.declaration import BoardKind
from pytest_edgeperf.boards.settings import BoardSettings
from pytest_edgeperf.boards.ssh import SSH_SETTINGS
from pytest_edgeperf.boards.transport import Process, Transport
from pytest_edgeperf.errors import BoardError, UsageError
from pytest_edgeperf.hookspecs import hookimpl


class LabgridTransport:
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
        self._place: Transport | BoardError | None = None

    def start(self, script: str) -> Process:
        self._place = self._place or self._reserve()
        if isinstance(self._place, BoardError):
            raise self._place
        return self._place.start(script)

    def disconnect(self) -> None:
        if self._place and not isinstance(self._place, BoardError):
            self._place.disconnect()

    def close(self) -> None:
        self.disconnect()
        reservation, self._reservation, self._place = self._reservation, None, None
        if reservation:
            # Ends its stdin. It has its own deadline for the release.
            reservation.communicate()

    def _reserve(self) -> Transport | BoardError:
        from pytest_edgeperf.boards.ssh.transport import SshTransport

        settings = self._settings
        job = [self._coordinator, self._tags, settings.lock_timeout, settings.link_timeout]
        argv = [sys.executable, str(Path(__file__).with_name("reservation.py")), json.dumps(job)]
        pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
        self._reservation = subprocess.Popen(
            argv, stdin=pipe, stdout=pipe, stderr=quiet, start_new_session=True
        )
        assert self._reservation.stdout
        place = json.loads(self._reservation.stdout.readline() or '{"error": "its client failed"}')
        if "error" in place:
            return BoardError(
                f"labgrid at {self._coordinator} gave no place for {settings.name}: "
                + place["error"]
            )
        host = f"[{place['address']}]" if ":" in place["address"] else place["address"]
        url = f"ssh://{quote(place['username'], safe='')}@{host}:{place.get('port') or 22}"
        extra = place.get("extra") or {}
        proxy = extra.get("proxy") if extra.get("proxy_required") else None
        own = {**settings.own, "jump": settings.jump or proxy}
        return SshTransport(replace(settings, url=url, own=own), place.get("password"))


def _name(url: SplitResult) -> str:
    return "-".join(value for _, value in parse_qsl(url.query))


@hookimpl
def edgeperf_board_kinds() -> list[BoardKind]:
    return [BoardKind("labgrid", LabgridTransport, SSH_SETTINGS, board_name=_name, pooled=True)]
