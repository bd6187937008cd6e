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
from pathlib import Path

import paramiko

from pytest_edgeperf.errors import BoardError, UsageError

# The values of each option, by its name in lower case.
_Options = dict[str, list[str]]

_USUAL_PORT = 22
# Those of OpenSSH's defaults that matter, for a host that has no ssh to tell them.
_DEFAULTS_WITHOUT_SSH = {
    "identityfile": ["~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa"],
    "userknownhostsfile": ["~/.ssh/known_hosts"],
    "port": [str(_USUAL_PORT)],
}
_SSH_TIMEOUT = 30
# ssh prints a list of files unquoted, and a name may hold a space. So a space parts two names only
# if a path starts after it: /a, ~/a, %d/a, C:\a or __PROGRAMDATA__\a.
_SPACE_BETWEEN_PATHS = re.compile(r" (?=[/~%]|\w:|__PROGRAM)")
_TOKEN = re.compile(r"%(?P<letter>.)")


class Config:
    """The options that apply to one host."""

    def __init__(self, alias: str, user: str, port: int | None, file: Path | None) -> None:
        """Read the configuration.

        Args:
            alias: The host as the user named it.
            user: The user's name if the URL has one, or else empty.
            port: The port if the URL has one.
            file: The file to read in place of the usual ones.
        """
        self._alias = alias
        overrides = {}
        if user:
            overrides["user"] = user
        if port:
            overrides["port"] = str(port)
        if shutil.which("ssh"):
            self._options = _ask_ssh(alias, overrides, file)
        else:
            self._options = _read_without_ssh(alias, overrides, file)

    def values(self, name: str) -> list[str]:
        """Return an option's values as they were written, "none" included."""
        return self._options.get(name, [])

    def get(self, name: str, expand: bool = False) -> str:
        """Return an option's first value, or "" if it is not set. `expand` fills in % tokens."""
        for value in self.values(name):
            if value != "none":
                return self.expanded(value) if expand else value
        return ""

    def paths(self, name: str) -> list[Path]:
        """Return the files that an option names."""
        return [self._path(value) for value in self.values(name) if value != "none"]

    def known_hosts(self) -> list[Path]:
        """Return the files of known host keys. New keys go into the first."""
        names = _SPACE_BETWEEN_PATHS.split(self.get("userknownhostsfile") or os.devnull)
        if global_files := self.get("globalknownhostsfile"):
            names += _SPACE_BETWEEN_PATHS.split(global_files)
        account_home = _account_home()
        paths = []
        for name in filter(None, names):
            path = self._path(name)
            if path.is_relative_to(account_home):
                # The same file under $HOME comes first, where that is another folder.
                paths.append(Path.home() / path.relative_to(account_home))
            paths.append(path)
        return list(dict.fromkeys(paths))

    def expanded(self, text: str) -> str:
        """Fill in the % tokens, which `ssh -G` leaves in most options as they are."""
        tokens = self._tokens()
        return _TOKEN.sub(lambda token: tokens.get(token["letter"], "NONE"), text)

    def _tokens(self) -> dict[str, str]:
        """Return the value of each token that the manual of ssh_config lists."""
        local_host = socket.gethostname()
        host = self.get("hostname")
        port = self.get("port")
        user = self.get("user")
        last_jump = self.get("proxyjump").rpartition(",")[2]
        connection = local_host + host + port + user + last_jump
        return {
            "%": "%",
            "C": hashlib.sha1(connection.encode()).hexdigest(),
            "d": str(Path.home()),
            "h": host,
            "i": "0" if sys.platform == "win32" else str(os.getuid()),
            "j": last_jump,
            "k": self.get("hostkeyalias") or self._alias,
            "L": local_host.partition(".")[0],
            "l": local_host,
            "n": self._alias,
            "p": port,
            "r": user,
            "u": getpass.getuser(),
            # These two are as when ssh asks KnownHostsCommand which kinds of key it knows.
            "H": name_in_known_hosts(host, int(port)),
            "I": "ORDER",
        }

    def _path(self, text: str) -> Path:
        text = text.replace("__PROGRAMDATA__", "${PROGRAMDATA}")
        text = text.replace("/dev/null", os.devnull)
        text = os.path.expandvars(self.expanded(text))
        return Path(os.path.expanduser(text))


def name_in_known_hosts(host: str, port: int) -> str:
    """Return the name under which known_hosts files list a server."""
    return host if port == _USUAL_PORT else f"[{host}]:{port}"


def _account_home() -> Path:
    """Return the folder in which ssh looks for .ssh, whatever $HOME says."""
    if sys.platform == "win32":
        return Path.home()
    import pwd

    return Path(pwd.getpwuid(os.getuid()).pw_dir)


def _ask_ssh(alias: str, overrides: dict[str, str], file: Path | None) -> _Options:
    """Return the options that `ssh -G` prints for a host."""
    flags = [f"-o{name}={value}" for name, value in overrides.items()]
    with tempfile.TemporaryDirectory() as folder:
        if not file and Path.home() != _account_home():
            file = _write_config_that_follows_home(Path(folder))
        if file:
            flags.append(f"-F{file}")
        try:
            result = subprocess.run(
                ["ssh", "-G", "-T", *flags, "--", alias],
                capture_output=True,
                text=True,
                timeout=_SSH_TIMEOUT,
                stdin=subprocess.DEVNULL,
            )
        except subprocess.TimeoutExpired as error:
            raise BoardError(f"ssh took too long to read its configuration for {alias}") from error
    if result.returncode != 0:
        raise UsageError(f"ssh cannot read its configuration: {result.stderr.strip()}")

    options: _Options = {}
    for line in result.stdout.splitlines():
        name, _, value = line.partition(" ")
        options.setdefault(name, []).append(value)
    return options


def _write_config_that_follows_home(folder: Path) -> Path:
    """Write a file that has ssh prefer the configuration under $HOME to that of the account."""
    includes = []
    for home in (Path.home(), _account_home()):
        user_config = home / ".ssh" / "config"
        if user_config.is_file():
            includes.append(str(user_config))
            break
    # A file that is named to ssh takes the place of the system's too.
    includes.append("/etc/ssh/ssh_config")
    file = folder / "config"
    file.write_text("".join(f'Include "{path}"\n' for path in includes))
    return file


def _read_without_ssh(alias: str, overrides: dict[str, str], file: Path | None) -> _Options:
    """Return the options for a host as paramiko reads them, which ignores Include lines."""
    file = file or Path.home() / ".ssh" / "config"
    text = file.read_text("utf-8-sig") if file.is_file() else ""
    configured = paramiko.SSHConfig.from_text(text).lookup(alias)
    options = dict(_DEFAULTS_WITHOUT_SSH)
    for name, value in {"user": getpass.getuser(), **configured, **overrides}.items():
        # paramiko gives a list for an option that may be repeated, and None for "none".
        options[name] = [value] if isinstance(value, str) else list(value or [])
    return options
