"""Where an ssh:// URL leads, once the user's SSH configuration has had its say."""

import os
import re
from dataclasses import dataclass, field, replace
from pathlib import Path
from urllib.parse import unquote, urlsplit

from pytest_edgeperf.boards.settings import BoardSettings
from pytest_edgeperf.boards.ssh.config import Config
from pytest_edgeperf.errors import UsageError

_MOST_JUMPS = 8
REFUSE, ACCEPT_NEW, ACCEPT_ANY = "refuse", "accept-new", "accept any"
_STRICTNESS = {"accept-new": ACCEPT_NEW} | dict.fromkeys(("no", "off", "false"), ACCEPT_ANY)


@dataclass(frozen=True)
class Target:
    host: str
    port: int
    user: str
    #: The name under which known_hosts files list it.
    key_name: str
    known_hosts: list[Path]
    known_hosts_command: str
    revoked_keys: list[Path]
    #: What to do with a host key that is not on record.
    unknown_key: str
    identities: list[Path]
    certificates: list[Path]
    identities_only: bool
    #: The agent's socket. None is the usual one, and empty is none at all.
    agent: str | None
    password_env: str | None
    jump: "Target | None"
    proxy_command: str
    bind_address: str
    #: One that a farm of boards gave.
    password: str | None = field(default=None, repr=False)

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
    config = Config(alias, unquote(url.username or ""), url.port, settings.ssh_config)
    host, port, jump = config.get("hostname"), int(config.get("port")), None
    if jumps := settings.jump or config.get("proxyjump"):
        if depth > _MOST_JUMPS:
            raise UsageError(f"the jump hosts of {settings.name} lead in a circle")
        earlier, _, last = config.expanded(jumps).rpartition(",")
        hop = f"ssh://{last.removeprefix('ssh://')}"
        # The board's password is not for the hosts on the way.
        own = {**settings.own, "jump": earlier, "password_env": None}
        jump = resolve(replace(settings, url=hop, own=own), depth + 1)
    unknown_key = _STRICTNESS.get(config.get("stricthostkeychecking"), REFUSE)
    if config.get("nohostauthenticationforlocalhost") == "yes" and _is_loopback(host) and not jump:
        unknown_key = ACCEPT_ANY
    if settings.known_hosts:
        # To name a file for the board is to ask that it be believed.
        unknown_key = REFUSE
    if settings.accept_new_host_key and unknown_key == REFUSE:
        unknown_key = ACCEPT_NEW
    identities = config.paths("identityfile")
    if settings.identity:
        identities = [settings.identity, *identities * bool(depth)]
    return Target(
        host=host,
        port=port,
        user=config.get("user"),
        key_name=config.get("hostkeyalias") or (host if port == 22 else f"[{host}]:{port}"),
        known_hosts=[settings.known_hosts] if settings.known_hosts else config.known_hosts(),
        known_hosts_command="" if settings.known_hosts else config.get("knownhostscommand", True),
        revoked_keys=config.paths("revokedhostkeys"),
        unknown_key=unknown_key,
        identities=identities,
        certificates=config.paths("certificatefile") + [Path(f"{p}-cert.pub") for p in identities],
        identities_only=config.get("identitiesonly") == "yes",
        agent=_agent(config),
        password_env=settings.password_env,
        jump=jump,
        proxy_command=config.get("proxycommand", True),
        bind_address=config.get("bindaddress"),
    )


def _is_loopback(host: str) -> bool:
    return re.fullmatch(r"localhost|127(\.\d+){3}|::1", host) is not None


def _agent(config: Config) -> str | None:
    named = next(iter(config.options["identityagent"]), "SSH_AUTH_SOCK")
    if named == "SSH_AUTH_SOCK":
        return None
    if re.fullmatch(r"\$\w+", named):
        return os.getenv(named[1:], "")
    return next(map(str, config.paths("identityagent")), "")
