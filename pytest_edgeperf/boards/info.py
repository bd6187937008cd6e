"""What a board is."""

import re
import shlex
from dataclasses import dataclass

from pytest_edgeperf.boards.posix.cache import temporary_name
from pytest_edgeperf.boards.posix.shell import Shell
from pytest_edgeperf.errors import BoardError

_SURVEY = """
usual=${XDG_CACHE_HOME:-$HOME/.cache}
[ -d /data/local/tmp ] && usual=/data/local/tmp
umask 077
mkdir -p "${workdir:=$usual/edgeperf}/tmp" && cd "$workdir" && [ -w tmp ] || exit
pwd; uname -s; uname -m; uname -r
echo "$(getprop ro.product.model 2>/dev/null || cat /proc/device-tree/model 2>/dev/null)"
echo "$(cat /sys/devices/system/cpu/cpufreq/policy0/scaling_governor 2>/dev/null)"
echo : >$probe && chmod +x $probe && ! $probe 2>/dev/null && echo noexec || echo; rm -f $probe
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

    @property
    def hardware(self) -> tuple[object, ...]:
        return self.machine, self.model, self.cpu, self.cores


@dataclass(frozen=True)
class Survey:
    workdir: str
    #: Whether the work folder's file system forbids running what is in it.
    noexec: bool
    info: BoardInfo


def survey(shell: Shell, workdir: str | None) -> Survey:
    """Make the work folder, and ask the board about itself."""
    place = shlex.quote(workdir or "")
    if workdir and workdir.startswith("~/"):
        place = f'"$HOME"/{shlex.quote(workdir[2:])}'
    script = f"workdir={place}; probe=tmp/{temporary_name()}; {_SURVEY}"
    result = shell.run(script, "introducing itself")
    lines = result.stdout.replace("\0", "").split("\n", 7)
    if len(lines) < 8:
        raise BoardError(
            f"{shell.name} cannot use its work folder; set workdir for it. {result.stderr.strip()}"
        )
    path, system, machine, kernel, model, governor, noexec, cpuinfo = lines
    # Arm kernels give no model name, only each core's part number.
    names = re.findall(r"^(?:model name|CPU part)\s*: (.+)$", cpuinfo, re.MULTILINE)
    cores = len(re.findall(r"^processor\s*:", cpuinfo, re.MULTILINE))
    cpu = " + ".join(dict.fromkeys(names))
    info = BoardInfo(
        system, machine, kernel, model or None, cpu or None, cores or None, governor or None
    )
    return Survey(path, bool(noexec), info)
