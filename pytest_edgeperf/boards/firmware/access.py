"""A microcontroller: it is flashed with the user's own command, and prints on a serial port."""

import contextlib
import hashlib
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

import filelock

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.boards.info import BoardInfo
from pytest_edgeperf.boards.posix.health import Health
from pytest_edgeperf.boards.serial.port import Port
from pytest_edgeperf.boards.settings import BoardSettings
from pytest_edgeperf.errors import BoardError, UsageError
from pytest_edgeperf.formats.text import quoted, without_colour
from pytest_edgeperf.masking import masked
from pytest_edgeperf.progress import Progress


class FirmwareAccess:
    def __init__(self, settings: BoardSettings, root: Path, progress: Progress) -> None:
        self.name, self.settings, self.progress = settings.name, settings, progress
        self.port, self._root = Port(settings), root
        #: Counts the times that the board was taken or flashed.
        self.epoch = 0
        place = hashlib.sha256(os.fsencode(os.path.realpath(self.port.device))).hexdigest()[:16]
        self._folder = Path(settings.lock or Path(tempfile.gettempdir(), "edgeperf.lock"))
        self._lock = filelock.FileLock(self._folder / f"serial-{place}", mode=0o666)
        self._record = self._folder / f"serial-{place}.flashed"

    @property
    def info(self) -> BoardInfo:
        return BoardInfo("firmware", "microcontroller", "", None, None, None, None)

    def health(self) -> Health:
        return Health(None, None, None, None, None)

    @contextlib.contextmanager
    def hold(self) -> Iterator[None]:
        self.epoch += not self._lock.is_locked
        try:
            if not self._folder.exists():
                self._folder.mkdir(parents=True, exist_ok=True)
                self._folder.chmod(0o777)
            with self.progress.doing(f"waiting for {self.name}"):
                self._lock.acquire(self.settings.lock_timeout)
        except filelock.Timeout:
            limit = self.settings.lock_timeout
            raise BoardError(
                f"{self.name} is still held by another process after {limit} s (lock_timeout)"
            ) from None
        except OSError as error:
            raise BoardError(
                f"cannot take hold of {self.name} in {self._folder}: {error.strerror}"
            ) from error
        try:
            yield
        finally:
            if self._lock.lock_counter == 1:
                self.port.close()
            self._lock.release()

    def close(self) -> None:
        self.port.close()

    def check(self) -> str:
        """That it can be flashed and read, in words."""
        program = self._command({})[0]
        if not (shutil.which(program) or (self._root / program).is_file()):
            raise BoardError(f"cannot find {program}, with which {self.name} is flashed")
        with self.hold():
            self.port.open()
        return f"{self.port.device} opens at {self.port.baud} baud, and {program} is there"

    @property
    def flashed(self) -> str:
        """What was last noted of the firmware on it, by any process."""
        return self._record.read_text() if self._record.exists() else ""

    @flashed.setter
    def flashed(self, text: str) -> None:
        self._record.unlink(missing_ok=True)
        self._record.write_text(text)

    def takes(self, name: str) -> bool:
        return any(f"{{{name}}}" in word for word in self.settings.flash)

    def flash(self, files: Mapping[str, Artifact], timeout: float) -> bytes:
        """Returns what the new firmware printed before the command had ended."""
        self.flashed = ""
        self.epoch += 1
        with (
            self.progress.doing(f"flashing {files['firmware'].name}"),
            tempfile.TemporaryDirectory() as folder,
            tempfile.TemporaryFile() as log,
            contextlib.ExitStack() as stack,
        ):
            for file in files.values():
                file.save_in(Path(folder))
            paths = {name: str(Path(folder, file.name)) for name, file in files.items()}
            argv, deadline = (
                self._command(paths | {"port": self.port.device}),
                time.monotonic() + timeout,
            )
            started: list[subprocess.Popen[bytes]] = []

            def start() -> Callable[[], bool]:
                try:
                    child = subprocess.Popen(
                        argv, cwd=self._root, stdin=subprocess.DEVNULL, stdout=log, stderr=log
                    )
                except OSError as error:
                    raise BoardError(
                        f"cannot run {argv[0]} to flash {self.name}: {error.strerror}"
                    ) from error
                stack.callback(child.wait)
                stack.callback(child.kill)
                started.append(child)
                return lambda: child.poll() is not None or time.monotonic() > deadline

            # A tool that flashes through the port needs every byte of it.
            self.port.close() if self.port.device in " ".join(argv) else self.port.try_to_open()
            early, status = self.port.listen(start), started[0].poll()
            if status != 0:
                log.seek(0)
                text = masked(without_colour(log.read().decode(errors="replace")), {})
                how = (
                    f"took over {timeout:g} s" if status is None else f"exited with status {status}"
                )
                last = quoted(text.strip().splitlines()[-6:])
                raise BoardError(f"flashing {self.name} failed: {argv[0]} {how}{last}")
        return early

    def _command(self, values: Mapping[str, str]) -> list[str]:
        words = list(self.settings.flash)
        if not words[1:] or not self.takes("firmware"):
            raise UsageError(
                f"{self.name} needs its flash command as a list, such as "
                'flash = ["pyocd", "flash", "{firmware}"]'
            )
        return [
            re.sub(r"\{(\w+)\}", lambda found: values.get(found[1], found[0]), word)
            for word in words
        ]
