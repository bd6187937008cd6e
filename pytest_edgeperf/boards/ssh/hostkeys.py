"""Host keys, checked against known_hosts files as OpenSSH writes them."""

import contextlib
import fnmatch
from collections.abc import Iterator

import paramiko

from pytest_edgeperf.boards.ssh.target import Target
from pytest_edgeperf.errors import BoardError


class KnownKeys:
    """paramiko's own loader knows no wildcards or markers, and gives up at the first of them."""

    def __init__(self, target: Target) -> None:
        self._target = target
        entries = list(self._entries())
        self._trusted = {(kind, key) for marker, kind, key in entries if not marker}
        self._revoked = {key for marker, _, key in entries if marker == "@revoked"}

    def prefer(self, algorithms: tuple[str, ...]) -> tuple[str, ...]:
        """Ask first for a kind of key that is on record: a board has several."""
        kinds = {kind for kind, _ in self._trusted}
        if "ssh-rsa" in kinds:
            kinds |= {"rsa-sha2-512", "rsa-sha2-256"}
        return tuple(sorted(algorithms, key=lambda name: name not in kinds))

    def verify(self, key: paramiko.PKey) -> None:
        target, offered = self._target, f"{key.get_name()} {key.fingerprint}"
        if key.get_base64() in self._revoked:
            raise BoardError(f"the host key of {target} has been revoked ({offered})")
        if (key.get_name(), key.get_base64()) in self._trusted:
            return
        if self._trusted:
            raise BoardError(
                f"the host key of {target} has changed: it offers {offered}. If the board was "
                f"reflashed, remove the old key with: ssh-keygen -R '{target.key_name}'"
            )
        raise BoardError(
            f"the host key of {target} is not in {target.known_hosts[0]}: it offers {offered}. "
            f"Check and accept it with: ssh -p {target.port} {target.user}@{target.host}"
        )

    def _entries(self) -> Iterator[tuple[str, str, str]]:
        for path in self._target.known_hosts:
            text = ""
            with contextlib.suppress(OSError):
                text = path.read_text("utf-8-sig", errors="replace")
            for words in map(str.split, text.splitlines()):
                marker = words.pop(0) if words and words[0].startswith("@") else ""
                if len(words) >= 3 and self._names_target(words[0]):
                    yield marker, words[1], words[2]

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
