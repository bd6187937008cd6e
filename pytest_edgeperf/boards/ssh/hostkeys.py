"""Host keys, checked against known_hosts files as OpenSSH writes them.

A key is compared as those files have it: its kind, a space and its base64.
"""

import base64
import contextlib
import fnmatch
import shlex
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

import paramiko
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization

from pytest_edgeperf.boards.ssh.target import KeyPolicy, Target
from pytest_edgeperf.errors import BoardError

_COMMAND_TIMEOUT = 30
_HASHED_NAME_PREFIX = "|1|"


class KnownKeys:
    """The keys that are on record for one server.

    paramiko's own loader knows no wildcards or markers, and gives up at the first of them.
    """

    def __init__(self, target: Target) -> None:
        self._target = target
        lines = _read_lines(target.known_hosts) + _ask_known_hosts_command(target)
        by_marker = _keys_by_marker(lines, target.key_name)
        self._trusted = by_marker[""]
        self._authorities = by_marker["@cert-authority"]
        self._revoked = by_marker["@revoked"]
        for line in _read_lines(target.revoked_keys):
            kind_and_base64 = line.split()[:2]
            self._revoked.add(" ".join(kind_and_base64))

    def prefer(self, algorithms: tuple[str, ...]) -> tuple[str, ...]:
        """Order algorithms so that a kind of key on record is asked for first: a board has several.

        Certificates come next, and are left out if no authority is known.
        """
        kinds_on_record = {key.split()[0] for key in self._trusted}
        if "ssh-rsa" in kinds_on_record:
            kinds_on_record |= {"rsa-sha2-512", "rsa-sha2-256"}
        usable = [name for name in algorithms if self._authorities or "-cert-" not in name]
        usable.sort(key=lambda name: (name not in kinds_on_record, "-cert-" not in name))
        return tuple(usable)

    def verify(self, key: paramiko.PKey) -> bool:
        """Raise BoardError unless the key that the server offers is acceptable. Record a new one.

        Returns whether the server may be told a password, which one whose key has changed may not.
        """
        target = self._target
        key_text = f"{key.get_name()} {key.get_base64()}"
        offered = f"{key.get_name()} {key.fingerprint}"
        if key_text in self._revoked:
            raise BoardError(f"the host key of {target} has been revoked ({offered})")
        if key_text in self._trusted or self._is_certified(key):
            return True

        has_changed = bool(self._trusted)
        if has_changed and target.key_policy is KeyPolicy.ACCEPT_ANY:
            return False
        if has_changed:
            raise BoardError(
                f"the host key of {target} has changed: it offers {offered}. If the board was "
                f"reflashed, remove the old key with: ssh-keygen -R '{target.key_name}'"
            )
        if target.key_policy is KeyPolicy.REFUSE:
            raise BoardError(
                f"the host key of {target} is not in {target.known_hosts[0]}: it offers {offered}. "
                "Log in once with ssh to check it, or set accept_new_host_key = true for the board."
            )
        self._record(key_text)
        return True

    def _record(self, key_text: str) -> None:
        path = self._target.known_hosts[0]
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with path.open("a") as file:
                # The file's last line may lack its line break.
                file.write(f"\n{self._target.key_name} {key_text}\n")
        except OSError as error:
            raise BoardError(f"cannot add the host key to {path}: {error.strerror}") from error

    def _is_certified(self, key: paramiko.PKey) -> bool:
        """Return whether a known authority vouches for this key, for this host and at this time."""
        certificate = _signed_certificate(key)
        if certificate is None:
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
            and not names.isdisjoint(certificate.valid_principals)
        )


def _signed_certificate(key: paramiko.PKey) -> serialization.SSHCertificate | None:
    """Return the certificate that came with a key, if there is one and its signature is sound."""
    blob = key.public_blob
    if not blob:
        return None
    line = f"{blob.key_type} ".encode() + base64.b64encode(blob.key_blob)
    try:
        certificate = serialization.load_ssh_public_identity(line)
        assert isinstance(certificate, serialization.SSHCertificate)
        certificate.verify_cert_signature()
    except (ValueError, InvalidSignature, UnsupportedAlgorithm):
        return None
    return certificate


def _read_lines(paths: Iterable[Path]) -> list[str]:
    """Return the lines of those of the files that can be read."""
    lines = []
    for path in paths:
        with contextlib.suppress(OSError):
            lines += path.read_text("utf-8-sig", errors="replace").splitlines()
    return lines


def _ask_known_hosts_command(target: Target) -> list[str]:
    """Return the lines that KnownHostsCommand prints, if there is such a command."""
    argv = shlex.split(target.known_hosts_command)
    if not argv:
        return []
    try:
        output = subprocess.check_output(argv, stdin=subprocess.DEVNULL, timeout=_COMMAND_TIMEOUT)
    except (OSError, subprocess.SubprocessError) as error:
        raise BoardError(f"the KnownHostsCommand of {target} failed") from error
    return output.decode(errors="replace").splitlines()


def _keys_by_marker(lines: Iterable[str], name: str) -> defaultdict[str, set[str]]:
    """Return one host's keys in lines of the form [@MARKER] HOSTS KIND BASE64 [COMMENT]."""
    keys = defaultdict(set)
    for line in lines:
        words = line.split()
        marker = ""
        if words and words[0].startswith("@"):
            marker = words.pop(0)
        if len(words) < 3:
            continue
        hosts, kind, encoded = words[:3]
        if _is_listed(name.lower(), hosts):
            keys[marker].add(f"{kind} {encoded}")
    return keys


def _is_listed(name: str, hosts: str) -> bool:
    """Return whether a name fits a hashed name, or a list such as "*.lab,!old.lab"."""
    if hosts.startswith(_HASHED_NAME_PREFIX):
        try:
            return paramiko.HostKeys.hash_host(name, hosts) == hosts
        except (ValueError, AssertionError):
            return False
    is_listed = False
    for pattern in hosts.lower().split(","):
        # A bracket is no wildcard here: it is part of a name such as [host]:2222.
        glob = pattern.lstrip("!").replace("[", "[[]")
        if fnmatch.fnmatchcase(name, glob):
            if pattern.startswith("!"):
                return False
            is_listed = True
    return is_listed
