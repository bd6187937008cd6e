"""What the servers of the tests share."""

import contextlib
import os
import signal
import socket
import subprocess
import time
from pathlib import Path

from tests.support.tools import library_path, missing

#: Starts a program as the first process of a machine of its own: when it is killed, all there die.
OWN_MACHINE = ["unshare", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def eventually(condition, what, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.02)


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def need_root(what):
    if os.geteuid():
        missing(f"{what} is confined in namespaces, which takes root")


def processes_with(text):
    """The command lines that hold `text`, of this machine and of every test server."""
    lines = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            lines.append(path.read_bytes().replace(b"\0", b" ").decode(errors="replace"))
    return [line for line in lines if text in line]


class Server:
    """Subclasses set `folder` and `command`, and `port` unless they have their own `ready`."""

    env = None

    def ready(self):
        return listening(self.port)

    def start(self):
        with (self.folder / "log").open("ab") as log:
            self.process = subprocess.Popen(
                self.command,
                env=os.environ | {"LD_LIBRARY_PATH": library_path()} | (self.env or {}),
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )
        eventually(lambda: self.process.poll() is not None or self.ready(), "the server is up")
        assert self.process.poll() is None, (self.folder / "log").read_text()

    def stop(self):
        self.process.kill()
        self.process.wait()
        eventually(lambda: not self.ready(), "the server is down")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()


def hear_interrupts():
    """For a new process: a shell starts its background jobs with interrupts ignored."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
