"""Logging in with no credentials, a password, key files, certificates or the agent."""

import contextlib
import os
import socket
from collections.abc import Generator, Iterator
from pathlib import Path

import paramiko
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from paramiko.agent import AgentSSH
from paramiko.pkey import PublicBlob, UnknownKeyType

from pytest_edgeperf.boards.ssh.target import Target
from pytest_edgeperf.errors import BoardError

# Servers hang up after so many refusals; a hang-up before that is the link's fault.
_USUAL_TRIES = 3


def log_in(link: paramiko.Transport, target: Target, with_password: bool) -> None:
    # Development images let root in with no credentials at all, and then refuse any that are sent.
    with contextlib.suppress(paramiko.AuthenticationException):
        link.auth_none(target.user)
    tried: list[str] = []
    if (target.password_env or target.password) and not link.is_authenticated():
        password = os.getenv(target.password_env) if target.password_env else target.password
        if password is None:
            raise BoardError(f"{target} needs a password, and ${target.password_env} is not set")
        name = f"the password in ${target.password_env}" if target.password_env else "its password"
        tried.append(name if with_password else "no password, as its host key has changed")
        with contextlib.suppress(paramiko.AuthenticationException):
            if with_password:
                link.auth_password(target.user, password)
    with contextlib.closing(_keys(target, tried)) as keys:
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


def _keys(target: Target, tried: list[str]) -> Generator[paramiko.PKey, None, None]:
    """Each key with its certificates, and then by itself."""
    certificates = list(_certificates(target.certificates))
    with _agent(target.agent) as agent:
        for name, key in _plain_keys(target, agent, tried):
            own = [blob for signed, blob in certificates if signed == key.get_base64()]
            if isinstance(key, paramiko.AgentKey) and "-cert-" in key.name:
                key.name, own = key.name.replace("-cert-v01@openssh.com", ""), [_held(key)]
            for blob in (*own, None):
                key.public_blob = blob
                tried.append(name + " with a certificate" * bool(blob))
                yield key


def _plain_keys(
    target: Target, agent: AgentSSH, tried: list[str]
) -> Iterator[tuple[str, paramiko.PKey]]:
    public_halves = ""
    for path in target.identities:
        with contextlib.suppress(OSError):
            public = path if path.suffix == ".pub" else Path(f"{path}.pub")
            public_halves += public.read_text(errors="replace")
        if path.is_file() and path.suffix != ".pub":
            try:
                yield str(path), paramiko.PKey.from_path(path)
            except (paramiko.SSHException, UnknownKeyType, OSError, TypeError, ValueError):
                tried.append(f"{path}, which needs a passphrase or cannot be read")
    # A server hangs up after a few refusals, so the keys that were asked for by name go first.
    for held in sorted(agent.get_keys(), key=lambda key: key.get_base64() not in public_halves):
        if held.get_base64() in public_halves or not target.identities_only:
            yield f"the agent's {held.get_name()} key", held


def _held(key: paramiko.AgentKey) -> PublicBlob:
    return PublicBlob.from_message(paramiko.Message(key.blob))


def _certificates(paths: list[Path]) -> Iterator[tuple[str, PublicBlob]]:
    """Each with the key that it is for."""
    for path in paths:
        with contextlib.suppress(OSError, ValueError, UnsupportedAlgorithm):
            found = serialization.load_ssh_public_identity(path.read_bytes())
            if isinstance(found, serialization.SSHCertificate):
                form = serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH
                signed = found.public_key().public_bytes(*form).decode().split()[1]
                yield signed, PublicBlob.from_file(str(path))


@contextlib.contextmanager
def _agent(path: str | None) -> Iterator[AgentSSH]:
    """As for ssh, one that cannot be reached has no keys."""
    with contextlib.ExitStack() as stack:
        agent = AgentSSH()
        with contextlib.suppress(OSError, paramiko.SSHException):
            if path is None or (path and not hasattr(socket, "AF_UNIX")):
                agent = stack.enter_context(contextlib.closing(paramiko.Agent()))
            elif path:
                connection = stack.enter_context(socket.socket(socket.AF_UNIX))
                connection.connect(path)
                agent._connect(connection)  # type: ignore[attr-defined]
        yield agent
