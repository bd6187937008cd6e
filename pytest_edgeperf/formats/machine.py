"""Which processor a compiled file is for."""

import struct

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.errors import RunnerError

_MACHINES = {3: "i686", 40: "arm", 62: "x86_64", 164: "hexagon", 183: "aarch64", 243: "riscv"}
_MACH_O = b"\xcf\xfa\xed\xfe"


def machine_of(file: Artifact, library: bool = True) -> str | None:
    """The loader's own word for a file of the wrong kind is "No such file or directory"."""
    with file.open() as stream:
        header = stream.read(64)
    if header.startswith(_MACH_O) or (header.startswith(b"#!") and not library):
        return None
    if not header.startswith(b"\x7fELF") or len(header) < 64:
        raise RunnerError(f"{file.name} is not a compiled library or program")
    layout = "<18xH20xQ10xHH" if header[4] == 2 else "<18xH12xI10xHH"
    machine, sections_at, section_size, sections = struct.unpack_from(layout, header)
    if sections_at + section_size * sections > file.size:
        raise RunnerError(f"{file.name} is damaged or cut short")
    return _MACHINES.get(machine)
