"""A ProxyCommand, as a socket. paramiko's own does not work on Windows, nor notice the end."""

import contextlib
import socket
import subprocess
import sys
import threading


def through(command: str) -> socket.socket:
    """The command ends when the socket is closed."""
    ours, theirs = socket.socketpair()
    pipe, quiet = subprocess.PIPE, subprocess.DEVNULL
    argv = command if sys.platform == "win32" else ["/bin/sh", "-c", command]
    child = subprocess.Popen(
        argv, stdin=pipe, stdout=pipe, stderr=quiet, bufsize=0, start_new_session=True
    )

    def send() -> None:
        assert child.stdin
        with contextlib.suppress(OSError), child.stdin:
            while rest := memoryview(theirs.recv(1 << 18)):
                while rest:
                    rest = rest[child.stdin.write(rest) :]
        child.terminate()

    def receive() -> None:
        assert child.stdout
        with contextlib.suppress(OSError), child.stdout, theirs:
            while chunk := child.stdout.read(1 << 18):
                theirs.sendall(chunk)
            theirs.shutdown(socket.SHUT_RDWR)
        child.wait()

    for work in send, receive:
        threading.Thread(target=work, daemon=True).start()
    return ours
