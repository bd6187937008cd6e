"""Host keys, checked against known_hosts files as OpenSSH writes them."""

import base64
import contextlib
import fnmatch
import shlex
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import paramiko
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization

from pytest_edgeperf.boards.ssh.target import ACCEPT_ANY, REFUSE, Target
from pytest_edgeperf.errors import BoardError


class KnownKeys:
    """paramiko's own loader knows no wildcards or markers, and gives up at the first of them."""

    def __init__(self, target: Target) -> None:
        self._target = target
        keys = defaultdict(set)
        for marker, key in self._entries():
            keys[marker].add(key)
        self._trusted, self._revoked = keys[""], keys["@revoked"]
        self._authorities = keys["@cert-authority"]
        self._revoked |= {" ".join(words[:2]) for words in _rows(target.revoked_keys)}

    def prefer(self, algorithms: tuple[str, ...]) -> tuple[str, ...]:
        """Ask first for a kind of key that is on record: a board has several."""
        kinds = {key.split()[0] for key in self._trusted}
        if "ssh-rsa" in kinds:
            kinds |= {"rsa-sha2-512", "rsa-sha2-256"}
        usable = (name for name in algorithms if self._authorities or "-cert-" not in name)
        return tuple(sorted(usable, key=lambda name: (name not in kinds, "-cert-" not in name)))

    def verify(self, key: paramiko.PKey) -> bool:
        """Whether the host may be told a password, which one whose key has changed may not."""
        target, offered = self._target, f"{key.get_name()} {key.fingerprint}"
        line = f"{key.get_name()} {key.get_base64()}"
        if line in self._revoked:
            raise BoardError(f"the host key of {target} has been revoked ({offered})")
        if line in self._trusted or self._certified(key):
            return True
        if self._trusted and target.unknown_key == ACCEPT_ANY:
            return False
        if self._trusted:
            raise BoardError(
                f"the host key of {target} has changed: it offers {offered}. If the board was "
                f"reflashed, remove the old key with: ssh-keygen -R '{target.key_name}'"
            )
        file = target.known_hosts[0]
        if target.unknown_key == REFUSE:
            raise BoardError(
                f"the host key of {target} is not in {file}: it offers {offered}. Log in once "
                "with ssh to check it, or set accept_new_host_key = true for the board."
            )
        try:
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with file.open("a") as known:
                known.write(f"\n{target.key_name} {line}\n")
        except OSError as error:
            raise BoardError(f"cannot add the host key to {file}: {error.strerror}") from error
        return True

    def _certified(self, key: paramiko.PKey) -> bool:
        if not key.public_blob:
            return False
        line = f"{key.public_blob.key_type} ".encode() + base64.b64encode(key.public_blob.key_blob)
        try:
            certificate = serialization.load_ssh_public_identity(line)
            assert isinstance(certificate, serialization.SSHCertificate)
            certificate.verify_cert_signature()
        except (ValueError, InvalidSignature, UnsupportedAlgorithm):
            return False
        signer = certificate.signature_key().public_bytes(
            serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH
        )
        names = {self._target.host.encode(), self._target.key_name.encode()}
        return (
            signer.decode() in self._authorities - self._revoked
            and certificate.type == serialization.SSHCertificateType.HOST
            and certificate.valid_after <= time.time() < certificate.valid_before
            and not certificate.critical_options
            and bool(names & set(certificate.valid_principals))
        )

    def _entries(self) -> Iterator[tuple[str, str]]:
        for words in (*_rows(self._target.known_hosts), *self._from_command()):
            marker = words.pop(0) if words and words[0].startswith("@") else ""
            if len(words) >= 3 and self._names_target(words[0]):
                yield marker, f"{words[1]} {words[2]}"

    def _from_command(self) -> Iterator[list[str]]:
        if argv := shlex.split(self._target.known_hosts_command):
            try:
                text = subprocess.check_output(argv, stdin=subprocess.DEVNULL, timeout=30)
            except (OSError, subprocess.SubprocessError) as error:
                raise BoardError(f"the KnownHostsCommand of {self._target} failed") from error
            yield from map(str.split, text.decode(errors="replace").splitlines())

    def _names_target(self, hosts: str) -> bool:
        name = self._target.key_name.lower()
        if hosts.startswith("|1|"):
            with contextlib.suppress(ValueError, AssertionError):
                return paramiko.HostKeys.hash_host(name, hosts) == hosts
            return False
        fitting = [
            pattern
            for pattern in hosts.lower().split(",")
            if fnmatch.fnmatchcase(name, pattern.lstrip("!").replace("[", "[[]"))
        ]
        return bool(fitting) and not any(pattern.startswith("!") for pattern in fitting)


def _rows(paths: Iterable[Path]) -> Iterator[list[str]]:
    for path in paths:
        with contextlib.suppress(OSError):
            yield from map(str.split, path.read_text("utf-8-sig", errors="replace").splitlines())
