"""The user's SSH configuration for one host, as OpenSSH itself reads it."""

import getpass
import hashlib
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import paramiko

from pytest_edgeperf.errors import BoardError, UsageError

_WITHOUT_SSH = {
    "identityfile": ["~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa"],
    "userknownhostsfile": ["~/.ssh/known_hosts"],
    "port": ["22"],
}


class Config:
    def __init__(self, alias: str, user: str, port: int | None, file: Path | None) -> None:
        self._alias = alias
        given = {key: str(value) for key, value in {"user": user, "port": port}.items() if value}
        read = _ask_ssh if shutil.which("ssh") else _read_without_ssh
        self.options = defaultdict(list[str], read(alias, given, file))

    def get(self, name: str, expand: bool = False) -> str:
        """Empty if it is not set."""
        value = next((own for own in self.options[name] if own != "none"), "")
        return self.expanded(value) if expand else value

    def paths(self, name: str) -> list[Path]:
        return [self._path(own) for own in self.options[name] if own != "none"]

    def known_hosts(self) -> list[Path]:
        """New keys go into the first."""
        lists = self.get("userknownhostsfile") or os.devnull, self.get("globalknownhostsfile")
        # ssh prints them unquoted, and a name may hold a space.
        names = (n for own in lists for n in re.split(r" (?=[/~%]|\w:|__PROGRAM)", own) if n)
        paths = []
        for path in map(self._path, names):
            if path.is_relative_to(_account_home()):
                paths.append(Path.home() / path.relative_to(_account_home()))
            paths.append(path)
        return list(dict.fromkeys(paths))

    def expanded(self, text: str) -> str:
        """ssh -G leaves the % tokens of most settings as they are."""
        here = socket.gethostname()
        tokens = {"h": self.get("hostname"), "p": self.get("port"), "r": self.get("user")}
        tokens = {"l": here, **tokens, "j": self.get("proxyjump").rpartition(",")[2]}
        tokens["C"] = hashlib.sha1("".join(tokens.values()).encode()).hexdigest()
        tokens |= {"%": "%", "n": self._alias, "k": self.get("hostkeyalias") or self._alias}
        tokens |= {"L": here.partition(".")[0], "d": str(Path.home()), "u": getpass.getuser()}
        tokens |= {"i": "0" if sys.platform == "win32" else str(os.getuid())}
        # As when ssh asks KnownHostsCommand which kinds of key it knows.
        port = int(tokens["p"])
        tokens |= {"H": tokens["h"] if port == 22 else f"[{tokens['h']}]:{port}", "I": "ORDER"}
        return re.sub(r"%(.)", lambda found: tokens.get(found[1], "NONE"), text)

    def _path(self, text: str) -> Path:
        text = text.replace("__PROGRAMDATA__", "${PROGRAMDATA}").replace("/dev/null", os.devnull)
        return Path(os.path.expanduser(os.path.expandvars(self.expanded(text))))


def _account_home() -> Path:
    """Where ssh looks, whatever $HOME says."""
    if sys.platform == "win32":
        return Path.home()
    import pwd

    return Path(pwd.getpwuid(os.getuid()).pw_dir)


def _ask_ssh(alias: str, given: dict[str, str], file: Path | None) -> dict[str, list[str]]:
    with tempfile.TemporaryDirectory() as folder:
        if not file and Path.home() != _account_home():
            # A file that is named to ssh takes the place of the system's too.
            homes = (home / ".ssh" / "config" for home in (Path.home(), _account_home()))
            files = [*[own for own in homes if own.is_file()][:1], "/etc/ssh/ssh_config"]
            file = Path(folder, "config")
            file.write_text("".join(f'Include "{own}"\n' for own in files))
        flags = [*(f"-o{key}={value}" for key, value in given.items()), *[f"-F{file}"] * bool(file)]
        try:
            done = subprocess.run(
                ["ssh", "-G", "-T", *flags, "--", alias],
                capture_output=True,
                text=True,
                timeout=30,
                stdin=subprocess.DEVNULL,
            )
        except subprocess.TimeoutExpired as error:
            raise BoardError(f"ssh took too long to read its configuration for {alias}") from error
    if done.returncode:
        raise UsageError(f"ssh cannot read its configuration: {done.stderr.strip()}")
    options = defaultdict(list)
    for key, _, value in (line.partition(" ") for line in done.stdout.splitlines()):
        options[key].append(value)
    return options


def _read_without_ssh(alias: str, given: dict[str, str], file: Path | None) -> dict[str, list[str]]:
    file = file or Path.home() / ".ssh" / "config"
    text = file.read_text("utf-8-sig") if file.is_file() else ""
    found = {"user": getpass.getuser(), **paramiko.SSHConfig.from_text(text).lookup(alias), **given}
    return _WITHOUT_SSH | {
        k: [v] if isinstance(v, str) else list(v or []) for k, v in found.items()
    }
