"""A real OpenSSH server on loopback."""

import getpass
import os
import socket
import subprocess
import time

from tests.support.tools import library_path, tool


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def make_key(path, kind="ed25519", passphrase=""):
    command = [tool("ssh-keygen"), "-q", "-t", kind, "-N", passphrase, "-C", "test", "-f", path]
    subprocess.run(command, check=True)
    return path


def public(key):
    return key.with_name(f"{key.name}.pub").read_text()


def eventually(condition, what):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.05)


def listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Sshd:
    def __init__(self, folder, extra=""):
        self.folder = folder
        self.port = free_port()
        self.user = getpass.getuser()
        self.url = f"ssh://{self.user}@127.0.0.1:{self.port}"
        self.identity = make_key(folder / "id")
        self.host_keys = [make_key(folder / f"host_{kind}", kind) for kind in ("ed25519", "ecdsa")]
        self.known_hosts = folder / "known_hosts"
        self.known_hosts.write_text(f"[127.0.0.1]:{self.port} {public(self.host_keys[0])}")
        self.authorized = folder / "authorized_keys"
        self.authorized.write_text(public(self.identity))
        (folder / "sshd_config").write_text(
            f"{extra}\nListenAddress 127.0.0.1:{self.port}\nPidFile none\nStrictModes no\n"
            f"AuthorizedKeysFile {self.authorized}\nUsePAM no\nPasswordAuthentication no\n"
            "KbdInteractiveAuthentication no\nPermitUserRC no\nMaxStartups 100\n"
            + "".join(f"HostKey {key}\n" for key in self.host_keys)
        )
        self.start()

    def start(self):
        command = [tool("sshd"), "-D", "-f", self.folder / "sshd_config", "-E", self.folder / "log"]
        if os.geteuid() == 0:
            # As root it wants an unprivileged user and /run/sshd; only it gets to see these.
            passwd = self.folder / "passwd"
            passwd.write_text(
                f"root:*:0:0::{self.folder}:/bin/sh\nsshd:*:4243:65534::/run/sshd:/bin/false\n"
            )
            setup = 'mount --bind "$0" /etc/passwd && mount -t tmpfs -o mode=755 run /run && '
            command = [
                "unshare",
                "-m",
                "sh",
                "-c",
                f'{setup}mkdir /run/sshd && exec "$@"',
                passwd,
                *command,
            ]
        self.process = subprocess.Popen(
            command, env=os.environ | {"LD_LIBRARY_PATH": library_path()}
        )
        eventually(lambda: self.process.poll() is not None or listening(self.port), "sshd listens")
        assert self.process.poll() is None, (self.folder / "log").read_text()

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def settings(self):
        return {"url": self.url, "identity": self.identity, "known_hosts": self.known_hosts}
