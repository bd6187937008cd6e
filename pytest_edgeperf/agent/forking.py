"""Fresh processes from one that has imported the runtime, where that is safe."""

from __future__ import annotations

import contextlib
import ctypes
import os
import resource
import sys
from typing import Callable

from .tasks import end, peak_memory

_HARMLESS = ("/dev/null", "/dev/zero", "/dev/random", "/dev/urandom", "/dev/tty", "/dev/pts/")
# The least that any system lets a process lock.
_CHUNK = 1 << 16


def obstacle() -> str | None:
    """Why a copy of this process would not be as good as a new one."""
    if not os.path.isdir("/proc/self/task"):
        return "forking is only done on Linux"
    if len(os.listdir("/proc/self/task")) > 1:
        return "importing its driver starts a thread, so it cannot be forked"
    for descriptor in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):
            path = os.readlink(f"/proc/self/fd/{descriptor}")
            if path.startswith("/dev/") and not path.startswith(_HARMLESS):
                return f"importing its driver opens {path}, so it cannot be forked"
    return None


def start(work: Callable[[], int]) -> int:
    """Do work in a fork, which exits with what that returns."""
    sys.stdout.flush()
    pid = os.fork()
    if not pid:
        status = 1
        try:
            # numpy's own generator would otherwise give every process the same numbers.
            if "numpy.random" in sys.modules:
                sys.modules["numpy.random"].seed()
            status = work()
        finally:
            end(status)
    return pid


def wait(pid: int) -> int:
    """A process's exit status, as a shell gives it."""
    status = os.waitpid(pid, 0)[1]
    return 128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)


class Pages:
    """The pages that this process has in memory, for a fork to take up again.

    A fork starts with none of its libraries mapped, and shares its heap until it writes. Left so,
    it would seem smaller than a new process, and its load and first inference slower. Locking a
    page maps it, and copies it if it can be written. Raises OSError where that is not allowed.
    """

    def __init__(self) -> None:
        import numpy as np

        libc = ctypes.CDLL(None)
        self._lock, self._unlock = libc.mlock, libc.munlock
        self._lock.argtypes = self._unlock.argtypes = ctypes.c_size_t, ctypes.c_size_t
        self._spans: list[tuple[int, int]] = []
        size, most = os.sysconf("SC_PAGE_SIZE"), _lockable()
        with open("/proc/self/maps", "rb") as maps, open("/proc/self/pagemap", "rb", 0) as pagemap:
            for span, access, *_, name in map(bytes.split, maps.readlines()):
                first, last = (int(end, 16) // size for end in span.split(b"-"))
                if access.startswith(b"r") and not name.startswith(b"[v"):
                    entries = os.pread(pagemap.fileno(), 8 * (last - first), 8 * first)
                    present = np.frombuffer(entries, np.int64) < 0
                    edges = np.flatnonzero(np.diff(present, prepend=False, append=False)) + first
                    for low, high in (edges * size).reshape(-1, 2).tolist():
                        self._spans += [(at, min(most, high - at)) for at in range(low, high, most)]
        if not self._spans or self._lock(*self._spans[0]):
            raise OSError("pages cannot be locked")
        self._unlock(*self._spans[0])
        self._peak = peak_memory()

    def take_up(self) -> int:
        """Returns the peak memory so far, which a fork forgets."""
        for span in self._spans:
            self._lock(*span)
            self._unlock(*span)
        return self._peak


def own_pages() -> Pages | None:
    """None unless a fork of this process can be made as good as a new one."""
    with contextlib.suppress(OSError):
        return None if obstacle() else Pages()
    return None


def _lockable() -> int:
    limit = resource.getrlimit(resource.RLIMIT_MEMLOCK)[0]
    return max(limit // 2 // _CHUNK, 1) * _CHUNK if limit >= 0 else 1 << 30
