"""Logging in with no credentials, a password, key files or the agent."""

import contextlib
import os
from collections.abc import Iterator

import paramiko
from paramiko.pkey import UnknownKeyType

from pytest_edgeperf.boards.ssh.target import Target
from pytest_edgeperf.errors import BoardError

# Servers hang up after so many refusals; a hang-up before that is the link's fault.
_USUAL_TRIES = 3


def log_in(link: paramiko.Transport, target: Target) -> None:
    # Development images let root in with no credentials at all, and then refuse any that are sent.
    with contextlib.suppress(paramiko.AuthenticationException):
        link.auth_none(target.user)
    tried: list[str] = []
    if target.password_env and not link.is_authenticated():
        if target.password_env not in os.environ:
            raise BoardError(f"{target} needs a password, and ${target.password_env} is not set")
        tried.append(f"the password in ${target.password_env}")
        with contextlib.suppress(paramiko.AuthenticationException):
            link.auth_password(target.user, os.environ[target.password_env])
    with contextlib.closing(paramiko.Agent()) as agent:
        keys = _keys(target, agent, tried)
        while not link.is_authenticated():
            if not link.is_active() and len(tried) < _USUAL_TRIES:
                raise EOFError("the connection was closed during the login")
            if not link.is_active() or (key := next(keys, None)) is None:
                raise BoardError(
                    f"{target} refused the login (tried: {', '.join(tried) or 'no key'}). "
                    "Set identity or password_env for the board, or add its key to your SSH agent."
                )
            with contextlib.suppress(paramiko.AuthenticationException):
                link.auth_publickey(target.user, key)


def _keys(target: Target, agent: paramiko.Agent, tried: list[str]) -> Iterator[paramiko.PKey]:
    public_halves = ""
    for path in filter(lambda path: path.is_file(), target.identities):
        with contextlib.suppress(OSError):
            public_halves += path.with_name(f"{path.name}.pub").read_text(errors="replace")
        try:
            key = paramiko.PKey.from_path(path)
        except (paramiko.SSHException, UnknownKeyType, OSError, TypeError, ValueError):
            tried.append(f"{path}, which needs a passphrase or cannot be read")
        else:
            tried.append(str(path))
            yield key
    # A server hangs up after a few refusals, so the keys that were asked for by name go first.
    for held in sorted(agent.get_keys(), key=lambda key: key.get_base64() not in public_halves):
        if held.get_base64() in public_halves or not target.identities_only:
            tried.append(f"the agent's {held.get_name()} key")
            yield held
