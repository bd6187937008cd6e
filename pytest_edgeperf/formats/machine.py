"""Tells which processor a compiled file is for."""

import struct

from pytest_edgeperf.artifact import Artifact
from pytest_edgeperf.errors import RunnerError

_ELF_MAGIC = b"\x7fELF"
_MACH_O_MAGIC = b"\xcf\xfa\xed\xfe"
_SCRIPT_MAGIC = b"#!"

_HEADER_SIZE = 64
# The byte of an ELF header that gives the word size, and its value for 64 bits.
_CLASS_POSITION = 4
_CLASS_64_BIT = 2
# Each reads e_machine, e_shoff, e_shentsize and e_shnum from an ELF header.
_FIELDS_32_BIT = struct.Struct("<18xH12xI10xHH")
_FIELDS_64_BIT = struct.Struct("<18xH20xQ10xHH")
# The name of each processor, by its e_machine.
_MACHINES = {3: "i686", 40: "arm", 62: "x86_64", 164: "hexagon", 183: "aarch64", 243: "riscv"}


def machine_of(file: Artifact, library: bool = True) -> str | None:
    """Return the processor that `file` is compiled for, or None if that is not known.

    Raise RunnerError if the file is damaged or not compiled. Only where `library` is false may it
    be a script. This is worth checking on the host, because all that a board's loader says of a
    file of the wrong kind is "No such file or directory".
    """
    with file.open() as stream:
        header = stream.read(_HEADER_SIZE)
    if header.startswith(_MACH_O_MAGIC):
        return None
    if header.startswith(_SCRIPT_MAGIC) and not library:
        return None
    if not header.startswith(_ELF_MAGIC) or len(header) < _HEADER_SIZE:
        raise RunnerError(f"{file.name} is not a compiled library or program")

    fields = _FIELDS_64_BIT if header[_CLASS_POSITION] == _CLASS_64_BIT else _FIELDS_32_BIT
    machine, section_table_start, entry_size, entry_count = fields.unpack_from(header)
    if section_table_start + entry_size * entry_count > file.size:
        raise RunnerError(f"{file.name} is damaged or cut short")
    return _MACHINES.get(machine)
