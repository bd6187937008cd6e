"""What a board is."""

import re
import shlex
from dataclasses import dataclass

from pytest_edgeperf.boards.shell import Shell
from pytest_edgeperf.errors import BoardError

_SURVEY = """
umask 077
mkdir -p "$workdir/blobs" "$workdir/tmp" && cd "$workdir" && [ -w tmp ] || exit
pwd; uname -s; uname -m; uname -r
echo "$(cat /proc/device-tree/model 2>/dev/null)"
echo "$(cat /sys/devices/system/cpu/cpu0/cpufreq/scaling_governor 2>/dev/null)"
cat /proc/cpuinfo 2>/dev/null || echo "model name: $(sysctl -n machdep.cpu.brand_string)"
"""


@dataclass(frozen=True)
class BoardInfo:
    system: str
    machine: str
    kernel: str
    #: The board's name for itself, where it has a device tree.
    model: str | None
    cpu: str | None
    cores: int | None
    governor: str | None

    def runs(self, machine: str) -> bool:
        """Whether code for that processor can run here. A 64-bit Arm kernel runs 32-bit systems."""
        own = self.machine.replace("arm64", "aarch64")
        return own.startswith(machine) or (own, machine) == ("aarch64", "arm")

    def same_hardware(self, other: "BoardInfo") -> bool:
        keys = ("machine", "model", "cpu", "cores")
        return all(getattr(self, key) == getattr(other, key) for key in keys)


def survey(shell: Shell, workdir: str | None) -> tuple[str, BoardInfo]:
    """Make the work folder. Returns its absolute path, and what the board says of itself."""
    if workdir is None:
        place = '"${XDG_CACHE_HOME:-$HOME/.cache}/edgeperf"'
    elif workdir.startswith("~/"):
        place = f'"$HOME"/{shlex.quote(workdir[2:])}'
    else:
        place = shlex.quote(workdir)
    result = shell.run(f"workdir={place}; {_SURVEY}", "introducing itself")
    lines = result.stdout.replace("\0", "").split("\n", 6)
    if len(lines) < 7:
        raise BoardError(
            f"{shell.name} cannot use its work folder; set workdir for it. {result.stderr.strip()}"
        )
    path, system, machine, kernel, model, governor, cpuinfo = lines
    # Arm kernels give no model name, only each core's part number.
    names = re.findall(r"^(?:model name|CPU part)\s*: (.+)$", cpuinfo, re.MULTILINE)
    cores = len(re.findall(r"^processor\s*:", cpuinfo, re.MULTILINE))
    cpu = " + ".join(dict.fromkeys(names))
    return path, BoardInfo(
        system, machine, kernel, model or None, cpu or None, cores or None, governor or None
    )
