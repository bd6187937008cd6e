"""A ProxyCommand, as a socket. paramiko's own does not work on Windows, nor notice the end."""

import contextlib
import socket
import subprocess
import sys
import threading

_CHUNK_BYTES = 1 << 18


def socket_through(command: str) -> socket.socket:
    """Start a command, and return a socket to its stdin and stdout. Closing that ends it."""
    ssh_end, proxy_end = socket.socketpair()
    argv = command if sys.platform == "win32" else ["/bin/sh", "-c", command]
    proxy = subprocess.Popen(
        argv,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        bufsize=0,
        start_new_session=True,
    )
    for copy in (_copy_to_proxy, _copy_from_proxy):
        threading.Thread(target=copy, args=(proxy, proxy_end), daemon=True).start()
    return ssh_end


def _copy_to_proxy(proxy: subprocess.Popen[bytes], connection: socket.socket) -> None:
    assert proxy.stdin
    with contextlib.suppress(OSError), proxy.stdin:
        while chunk := connection.recv(_CHUNK_BYTES):
            rest = memoryview(chunk)
            while rest:
                written = proxy.stdin.write(rest)
                rest = rest[written:]
    proxy.terminate()


def _copy_from_proxy(proxy: subprocess.Popen[bytes], connection: socket.socket) -> None:
    assert proxy.stdout
    with contextlib.suppress(OSError), proxy.stdout, connection:
        while chunk := proxy.stdout.read(_CHUNK_BYTES):
            connection.sendall(chunk)
        connection.shutdown(socket.SHUT_RDWR)
    proxy.wait()
