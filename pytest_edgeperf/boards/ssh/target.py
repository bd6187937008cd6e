"""Where an ssh:// URL leads, once the user's SSH configuration has had its say."""

import getpass
import shutil
import subprocess
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

import paramiko

from pytest_edgeperf.boards.settings import BoardSettings
from pytest_edgeperf.errors import BoardError, UsageError

_MOST_JUMPS = 8
_DEFAULT_KEYS = ["~/.ssh/id_ed25519", "~/.ssh/id_ecdsa", "~/.ssh/id_rsa"]


@dataclass(frozen=True)
class Target:
    host: str
    port: int
    user: str
    #: The name under which known_hosts files list it.
    key_name: str
    known_hosts: list[Path]
    identities: list[Path]
    identities_only: bool
    password_env: str | None
    accept_new_host_key: bool
    jump: "Target | None"
    proxy_command: str | None

    def __str__(self) -> str:
        return f"{self.user}@{self.host}:{self.port}"


def resolve(settings: BoardSettings, depth: int = 0) -> Target:
    url = urlsplit(settings.url)
    if not url.hostname or url.path.strip("/") or url.query:
        raise UsageError(f"the URL of {settings.name} must look like ssh://user@host:port")
    if settings.identity and not settings.identity.is_file():
        raise UsageError(f"the identity of {settings.name}, {settings.identity}, is not a file")
    # urlsplit lowers the case of a host, but aliases in ssh_config keep theirs.
    alias = url.netloc[url.netloc.lower().rindex(url.hostname) :][: len(url.hostname)]
    config = settings.ssh_config or Path.home() / ".ssh" / "config"
    options = _options(alias, config)

    def option(name: str, default: str) -> str:
        value = next(iter(options[name]), "none")
        return default if value == "none" else value

    host, port = option("hostname", alias), url.port or int(option("port", "22"))
    user = unquote(url.username or "") or option("user", getpass.getuser())
    files = f"{option('userknownhostsfile', '')} {option('globalknownhostsfile', '')}".split()
    known_hosts = [Path(file).expanduser() for file in [*files, "~/.ssh/known_hosts"]]
    identities = [Path(file).expanduser() for file in options["identityfile"] or _DEFAULT_KEYS]
    proxy = option("proxycommand", "")
    jump = None
    if jumps := settings.jump or option("proxyjump", ""):
        if depth > _MOST_JUMPS:
            raise UsageError(f"the jump hosts of {settings.name} lead in a circle")
        earlier, _, last = jumps.rpartition(",")
        hop = f"ssh://{last.removeprefix('ssh://')}"
        # The board's password is not for the hosts on the way.
        own = {**settings.own, "jump": earlier, "password_env": None}
        jump = resolve(replace(settings, url=hop, own=own), depth + 1)
    return Target(
        host=host,
        port=port,
        user=user,
        key_name=option("hostkeyalias", host if port == 22 else f"[{host}]:{port}"),
        known_hosts=[settings.known_hosts] if settings.known_hosts else known_hosts,
        identities=[settings.identity, *identities * bool(depth)]
        if settings.identity
        else identities,
        identities_only=option("identitiesonly", "no") == "yes",
        password_env=settings.password_env,
        accept_new_host_key=settings.accept_new_host_key,
        jump=jump,
        proxy_command=proxy.replace("%h", host).replace("%p", str(port)).replace("%r", user)
        or None,
    )


def _options(alias: str, config: Path) -> defaultdict[str, list[str]]:
    options: defaultdict[str, list[str]] = defaultdict(list)
    if shutil.which("ssh"):
        # Only OpenSSH itself follows Include and every kind of Match.
        argv = ["ssh", "-G", *["-F", str(config)] * config.is_file(), "--", alias]
        try:
            done = subprocess.run(
                argv, capture_output=True, text=True, timeout=30, stdin=subprocess.DEVNULL
            )
        except subprocess.TimeoutExpired as error:
            raise BoardError(f"ssh took too long to read its configuration for {alias}") from error
        if done.returncode:
            raise UsageError(f"ssh cannot read its configuration: {done.stderr.strip()}")
        for line in done.stdout.splitlines():
            key, _, value = line.partition(" ")
            options[key].append(value)
    elif config.is_file():
        for key, value in paramiko.SSHConfig.from_path(str(config)).lookup(alias).items():
            options[key] = [value] if isinstance(value, str) else list(value or [])
    return options
