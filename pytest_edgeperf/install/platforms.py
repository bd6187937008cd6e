"""Which wheels the Python of a board can take."""

import json
import re
import shlex
import weakref
from dataclasses import dataclass

from pytest_edgeperf.boards.board import Board
from pytest_edgeperf.errors import RunnerError

_PROBE = """
import json, os, platform, struct, sys
try: system = os.confstr('CS_GNU_LIBC_VERSION') or 'musl'
except (OSError, ValueError): system = 'musl'
if sys.platform == 'darwin': system = 'macOS ' + platform.mac_ver()[0]
print(json.dumps(['%d.%d' % sys.version_info[:2], 8 * struct.calcsize('P'), system]))
"""
# The glibc 2.x versions that uv has a name for.
_MANYLINUX = (17, 28, *range(31, 41))
_OLD_TAGS = {"manylinux1": 5, "manylinux2010": 12, "manylinux2014": 17}
_KNOWN: weakref.WeakKeyDictionary[Board, "Platform"] = weakref.WeakKeyDictionary()


@dataclass(frozen=True)
class Platform:
    python: str
    machine: str
    #: "glibc 2.31", "musl" or "macOS 14.5".
    system: str
    bits: int = 64

    def __str__(self) -> str:
        return f"Python {self.python} on {self.machine} with {self.system}"

    @property
    def glibc(self) -> int | None:
        return int(self.system.split(".")[1]) if self.system.startswith("glibc") else None

    @property
    def macos(self) -> str | None:
        return self.system.removeprefix("macOS ") if self.system.startswith("macOS") else None

    @property
    def for_uv(self) -> str:
        """For a glibc that uv has no name for, the next newer. `takes` has the last word."""
        if self.glibc is None:
            return f"{self.machine}-{'apple-darwin' if self.macos else 'unknown-linux-musl'}"
        minor = min((each for each in _MANYLINUX if each >= self.glibc), default=_MANYLINUX[-1])
        return f"{self.machine}-manylinux_2_{minor}"

    @property
    def for_pip(self) -> list[str]:
        """uv knows no 32-bit Arm."""
        if self.glibc is None:
            return [f"musllinux_1_2_{self.machine}"]
        names = [*(f"manylinux_2_{n}" for n in range(self.glibc, 16, -1)), "manylinux2014", "linux"]
        return [f"{name}_{self.machine}" for name in names]

    def takes(self, tags: str) -> bool:
        """Whether its glibc is new enough for a wheel that lists these tags."""
        needs = [int(minor) for minor in re.findall(r"manylinux_2_(\d+)", tags)]
        needs += [minor for tag, minor in _OLD_TAGS.items() if f"{tag}_" in tags]
        return self.glibc is None or min(needs, default=0) <= self.glibc


def platform_of(board: Board) -> Platform:
    if board not in _KNOWN:
        result = board.need_shell().commands.run(
            shlex.join([board.need_shell().python, "-Sc", _PROBE]), "describing its Python"
        )
        if result.returncode:
            raise no_python(board)
        python, bits, system = json.loads(result.stdout.splitlines()[-1])
        machine = board.info.machine.replace("arm64", "aarch64")
        if bits == 32:
            # A 64-bit kernel often runs a 32-bit system, as Raspberry Pi OS does.
            machine = {"aarch64": "armv7l", "armv8l": "armv7l", "x86_64": "i686"}.get(
                machine, machine
            )
        _KNOWN[board] = Platform(python, machine, system, bits)
    return _KNOWN[board]


def no_python(board: Board) -> RunnerError:
    return RunnerError(
        f"{board.name} cannot run {board.need_shell().python!r}: install Python there, or set "
        "python for it. A board without Python takes a native runner=."
    )
