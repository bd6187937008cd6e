"""Failures of git, the store and a board's cache, which strike where a random generator says."""

import errno
import os
import shutil

import fsspec
from fsspec.implementations.local import LocalFileSystem

_GIT = """#!/bin/sh
read left <"$0.left"
echo $((left - 1)) >"$0.left"
[ "$left" = 0 ] || exec {git} "$@"
case $FAILURE in
  0) echo "fatal: detected dubious ownership in repository" >&2; exit 128;;
  1) {git} "$@" | head -n 1; kill -KILL $$;;
  *) echo "error: unable to read object" >&2; exit 1;;
esac
"""


class FailingGit:
    """A git on the path that fails at one call."""

    def __init__(self, folder):
        folder.mkdir()
        self._program, self._left = folder / "git", folder / "git.left"
        self._program.write_text(_GIT.format(git=shutil.which("git")))
        self._program.chmod(0o755)

    def arm(self, random):
        """Returns the environment to run in."""
        self._left.write_text(f"{random.randrange(9)}\n")
        path = f"{self._program.parent}:{os.environ['PATH']}"
        return {"PATH": path, "FAILURE": str(random.randrange(3))}

    @property
    def struck(self):
        return int(self._left.read_text()) < 0


class FailingStore(LocalFileSystem):
    """A folder, of whose operations one fails. A write fails with its file made."""

    protocol = "failing"
    left, code = -1, errno.EIO

    @classmethod
    def arm(cls, random):
        cls.left = random.randrange(12)
        cls.code = random.choice([errno.EIO, errno.ENOSPC, errno.EACCES, errno.ETIMEDOUT])

    @classmethod
    def disarm(cls):
        """Whether it struck."""
        struck, cls.left = cls.left < 0, -1
        return struck

    @classmethod
    def _strip_protocol(cls, path):
        return super()._strip_protocol(os.fspath(path).removeprefix("failing://"))

    def _step(self):
        FailingStore.left -= 1
        if FailingStore.left == -1:
            raise OSError(self.code, os.strerror(self.code))

    def ls(self, path, **options):
        self._step()
        return super().ls(path, **options)

    def mv(self, *paths, **options):
        self._step()
        return super().mv(*paths, **options)

    def modified(self, path):
        self._step()
        return super().modified(path)

    def _open(self, path, mode="rb", **options):
        if "w" in mode:
            open(path, mode).close()
        self._step()
        return super()._open(path, mode, **options)


fsspec.register_implementation("failing", FailingStore)


def damage(paths, random, like):
    """Spoil one of these files in place. `like` gives other content that a reader would take."""
    if not paths:
        return False
    path = random.choice(sorted(paths))
    content, stat = path.read_bytes(), path.stat()
    spoilt = random.choice([bytes(len(content)), content[: len(content) // 2], like(content)])
    path.chmod(0o755)
    path.write_bytes(spoilt)
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    return spoilt != content
