"""A real OpenSSH server on loopback."""

import getpass
import os
import subprocess

from tests.support.server import OWN_MACHINE, Server, free_port
from tests.support.tools import tool


def make_key(path, kind="ed25519", passphrase=""):
    command = [tool("ssh-keygen"), "-q", "-t", kind, "-N", passphrase, "-C", "test", "-f", path]
    subprocess.run(command, check=True)
    return path


def public(key):
    return key.with_name(f"{key.name}.pub").read_text()


class Sshd(Server):
    def __init__(
        self, folder, extra="", key_kinds=("ed25519", "ecdsa"), password_hash="*", shell="/bin/sh"
    ):
        folder.mkdir(exist_ok=True)
        self.folder = folder
        self.port = free_port()
        self.user = getpass.getuser()
        self.url = f"ssh://{self.user}@127.0.0.1:{self.port}"
        self.identity = make_key(folder / "id")
        self.host_keys = [make_key(folder / f"host_{kind}", kind) for kind in key_kinds]
        self.known_hosts = folder / "known_hosts"
        self.known_hosts.write_text(f"[127.0.0.1]:{self.port} {public(self.host_keys[0])}")
        self.authorized = folder / "authorized_keys"
        self.authorized.write_text(public(self.identity))
        self.config = folder / "sshd_config"
        self.config.write_text(
            f"{extra}\nListenAddress 127.0.0.1:{self.port}\nPidFile none\nStrictModes no\n"
            f"AuthorizedKeysFile {self.authorized}\nUsePAM no\nPasswordAuthentication no\n"
            "KbdInteractiveAuthentication no\nPermitUserRC no\nMaxStartups 100\n"
            + "".join(f"HostKey {key}\n" for key in self.host_keys)
        )
        self.command = [tool("sshd"), "-D", "-e", "-f", self.config]
        if os.geteuid() == 0:
            # As root it wants an unprivileged user and /run/sshd; only it gets to see these.
            (folder / "passwd").write_text(
                f"root:x:0:0::{folder}:{shell}\nsshd:*:4243:65534::/run/sshd:/bin/false\n"
            )
            (folder / "shadow").write_text(f"root:{password_hash}:20000:0:99999:7:::\n")
            setup = (
                "mount --bind passwd /etc/passwd && mount --bind shadow /etc/shadow && "
                'mount -t tmpfs -o mode=755 run /run && mkdir /run/sshd && exec "$@"'
            )
            self.command = [*OWN_MACHINE, "sh", "-c", setup, "sh", *self.command]
        self.start()

    def settings(self):
        return {"url": self.url, "identity": self.identity, "known_hosts": self.known_hosts}
