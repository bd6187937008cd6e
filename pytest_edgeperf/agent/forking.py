"""Fresh processes from one that has imported the runtime, where that is safe."""

from __future__ import annotations

import ctypes
import os
import resource
import sys
from typing import Callable, Iterator

from .process import end, peak_memory

_HARMLESS_DEVICES = (
    "/dev/null",
    "/dev/zero",
    "/dev/random",
    "/dev/urandom",
    "/dev/tty",
    "/dev/pts/",
)
# The fewest bytes that any system lets a process lock, and what is locked where there is no limit.
_LEAST_LOCKABLE = 1 << 16
_MOST_LOCKED = 1 << 30
_PAGEMAP_ENTRY_BYTES = 8


def obstacle() -> str | None:
    """Say why a copy of this process would not be as good as a new one, if that is so."""
    if not os.path.isdir("/proc/self/task"):
        return "forking is only done on Linux"
    if len(os.listdir("/proc/self/task")) > 1:
        return "importing its driver starts a thread, so it cannot be forked"
    for descriptor in os.listdir("/proc/self/fd"):
        try:
            path = os.readlink(f"/proc/self/fd/{descriptor}")
        except OSError:
            continue
        if path.startswith("/dev/") and not path.startswith(_HARMLESS_DEVICES):
            return f"importing its driver opens {path}, so it cannot be forked"
    return None


def start(work: Callable[[], int]) -> int:
    """Do work in a fork, which exits with what that returns. Returns the fork's process id."""
    sys.stdout.flush()
    pid = os.fork()
    if pid != 0:
        return pid
    status = 1
    try:
        # numpy's own generator would otherwise give every process the same numbers.
        if "numpy.random" in sys.modules:
            sys.modules["numpy.random"].seed()
        status = work()
    finally:
        end(status)


def wait(pid: int) -> int:
    """Wait for a process to end, and return its exit status as a shell gives it."""
    _, status = os.waitpid(pid, 0)
    if os.WIFSIGNALED(status):
        return 128 + os.WTERMSIG(status)
    return os.WEXITSTATUS(status)


class Pages:
    """The pages that this process has in memory, for a fork to take up again.

    A fork starts with none of its libraries mapped, and shares its heap until it writes. Left so,
    it would seem smaller than a new process, and its load and first inference slower. Locking a
    page maps it, and copies it if it can be written. Raises OSError where that is not allowed.
    """

    def __init__(self) -> None:
        libc = ctypes.CDLL(None)
        self._lock = libc.mlock
        self._unlock = libc.munlock
        self._lock.argtypes = (ctypes.c_size_t, ctypes.c_size_t)
        self._unlock.argtypes = (ctypes.c_size_t, ctypes.c_size_t)
        #: The address and the length of each piece, none of them too long to lock.
        self._pieces: list[tuple[int, int]] = []
        longest = _lockable_bytes()
        for start, stop in _resident_ranges():
            for address in range(start, stop, longest):
                self._pieces.append((address, min(longest, stop - address)))
        if not self._pieces or self._lock(*self._pieces[0]) != 0:
            raise OSError("pages cannot be locked")
        self._unlock(*self._pieces[0])
        self._peak = peak_memory()

    def take_up(self) -> int:
        """Bring the pages into a fork. Returns the peak memory so far, which a fork forgets."""
        for address, length in self._pieces:
            self._lock(address, length)
            self._unlock(address, length)
        return self._peak


def forkable_pages() -> Pages | None:
    """Return this process's pages, or None if a fork cannot be made as good as a new process."""
    try:
        return None if obstacle() else Pages()
    except OSError:
        return None


def _resident_ranges() -> Iterator[tuple[int, int]]:
    """Yield the start and the end of each readable stretch of addresses that is in memory."""
    import numpy as np

    page_size = os.sysconf("SC_PAGE_SIZE")
    with open("/proc/self/maps", "rb") as maps, open("/proc/self/pagemap", "rb", 0) as pagemap:
        for line in maps.readlines():
            addresses, access, *_, name = line.split()
            # [vdso], [vvar] and [vsyscall] are the kernel's.
            if not access.startswith(b"r") or name.startswith(b"[v"):
                continue
            start, stop = addresses.split(b"-")
            first_page = int(start, 16) // page_size
            page_count = int(stop, 16) // page_size - first_page
            entries = os.pread(
                pagemap.fileno(),
                _PAGEMAP_ENTRY_BYTES * page_count,
                _PAGEMAP_ENTRY_BYTES * first_page,
            )
            # An entry's top bit says that its page is present.
            is_present = np.frombuffer(entries, np.int64) < 0
            edges = np.flatnonzero(np.diff(is_present, prepend=False, append=False)) + first_page
            for first, past_last in edges.reshape(-1, 2).tolist():
                yield first * page_size, past_last * page_size


def _lockable_bytes() -> int:
    """Return how much to lock at once, which is about half of what the system allows."""
    limit, _ = resource.getrlimit(resource.RLIMIT_MEMLOCK)
    if limit < 0:
        return _MOST_LOCKED
    return max(limit // 2 // _LEAST_LOCKABLE, 1) * _LEAST_LOCKABLE
