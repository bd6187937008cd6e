"""Logging in with no credentials, a password, key files, certificates or the agent."""

import contextlib
import os
import socket
from collections import defaultdict
from collections.abc import Generator, Iterator
from pathlib import Path
from typing import NamedTuple

import paramiko
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from paramiko.agent import AgentSSH
from paramiko.pkey import PublicBlob, UnknownKeyType

from pytest_edgeperf.boards.ssh.target import Target
from pytest_edgeperf.errors import BoardError

# Servers hang up after so many refusals; a hang-up before that is the link's fault.
_USUAL_TRIES = 3
_UNREADABLE_KEY = (paramiko.SSHException, UnknownKeyType, OSError, TypeError, ValueError)


class _NamedKey(NamedTuple):
    #: What a message calls the key.
    name: str
    key: paramiko.PKey


def log_in(link: paramiko.Transport, target: Target, with_password: bool) -> None:
    """Log in, or raise BoardError with all that was tried.

    Args:
        link: A connection whose host key was accepted.
        target: The server, with the credentials for it.
        with_password: Whether the server may be told a password.
    """
    # Development images let root in with no credentials at all, and then refuse any that are sent.
    with contextlib.suppress(paramiko.AuthenticationException):
        link.auth_none(target.user)
    if link.is_authenticated():
        return
    tried: list[str] = []
    if target.password_env or target.password:
        tried.append(_try_password(link, target, with_password))
    with contextlib.closing(_keys_to_offer(target, tried)) as keys:
        while not link.is_authenticated():
            if not link.is_active():
                if len(tried) < _USUAL_TRIES:
                    raise EOFError("the connection was closed during the login")
                raise _refusal(target, tried)
            key = next(keys, None)
            if key is None:
                raise _refusal(target, tried)
            with contextlib.suppress(paramiko.AuthenticationException):
                link.auth_publickey(target.user, key)


def _refusal(target: Target, tried: list[str]) -> BoardError:
    return BoardError(
        f"{target} refused the login (tried: {', '.join(tried) or 'no key'}). "
        "Set identity or password_env for the board, or add its key to your SSH agent."
    )


def _try_password(link: paramiko.Transport, target: Target, may_be_told: bool) -> str:
    """Offer the password if the server may be told it, and return what was tried, in words."""
    if target.password_env:
        password = os.getenv(target.password_env)
        name = f"the password in ${target.password_env}"
    else:
        password = target.password
        name = "its password"
    if password is None:
        raise BoardError(f"{target} needs a password, and ${target.password_env} is not set")
    if not may_be_told:
        return "no password, as its host key has changed"
    with contextlib.suppress(paramiko.AuthenticationException):
        link.auth_password(target.user, password)
    return name


def _keys_to_offer(target: Target, tried: list[str]) -> Generator[paramiko.PKey, None, None]:
    """Yield each key with each of its certificates and then by itself, noting each in `tried`."""
    certificates_by_key = _read_certificates(target.certificates)
    with _connect_to_agent(target.agent) as agent:
        for name, key in _available_keys(target, agent, tried):
            certificates = certificates_by_key[key.get_base64()]
            if isinstance(key, paramiko.AgentKey) and "-cert-" in key.name:
                # The agent holds this certificate. paramiko wants it beside a plain key.
                key.name = key.name.replace("-cert-v01@openssh.com", "")
                certificates = [PublicBlob.from_message(paramiko.Message(key.blob))]
            for certificate in certificates:
                key.public_blob = certificate
                tried.append(f"{name} with a certificate")
                yield key
            key.public_blob = None
            tried.append(name)
            yield key


def _available_keys(target: Target, agent: AgentSSH, tried: list[str]) -> Iterator[_NamedKey]:
    """Yield the keys in files and then those of the agent. Note unreadable files in `tried`."""
    for path in target.identities:
        if not path.is_file() or path.suffix == ".pub":
            continue
        try:
            key = paramiko.PKey.from_path(path)
        except _UNREADABLE_KEY:
            tried.append(f"{path}, which needs a passphrase or cannot be read")
        else:
            yield _NamedKey(str(path), key)
    for agent_key in _agent_keys(target, agent):
        yield _NamedKey(f"the agent's {agent_key.get_name()} key", agent_key)


def _agent_keys(target: Target, agent: AgentSSH) -> list[paramiko.AgentKey]:
    """Return those of the agent's keys that may be offered."""
    public_halves = ""
    for path in target.identities:
        public_path = path if path.suffix == ".pub" else Path(f"{path}.pub")
        with contextlib.suppress(OSError):
            public_halves += public_path.read_text(errors="replace")
    asked_for = []
    others = []
    for key in agent.get_keys():
        if key.get_base64() in public_halves:
            asked_for.append(key)
        elif not target.identities_only:
            others.append(key)
    # A server hangs up after a few refusals, so the keys that were asked for by name go first.
    return asked_for + others


def _read_certificates(paths: list[Path]) -> defaultdict[str, list[PublicBlob]]:
    """Return the certificates in these files, by the base64 of the key that each is for."""
    by_key = defaultdict(list)
    for path in paths:
        with contextlib.suppress(OSError, ValueError, UnsupportedAlgorithm):
            certificate = serialization.load_ssh_public_identity(path.read_bytes())
            if not isinstance(certificate, serialization.SSHCertificate):
                continue
            key_line = certificate.public_key().public_bytes(
                serialization.Encoding.OpenSSH, serialization.PublicFormat.OpenSSH
            )
            _kind, encoded = key_line.decode().split()
            by_key[encoded].append(PublicBlob.from_file(str(path)))
    return by_key


@contextlib.contextmanager
def _connect_to_agent(path: str | None) -> Iterator[AgentSSH]:
    """Open the agent that `Target.agent` names. As for ssh, one that is not there has no keys."""
    with contextlib.ExitStack() as stack:
        agent = AgentSSH()
        with contextlib.suppress(OSError, paramiko.SSHException):
            if path and hasattr(socket, "AF_UNIX"):
                connection = stack.enter_context(socket.socket(socket.AF_UNIX))
                connection.connect(path)
                agent._connect(connection)  # type: ignore[attr-defined]
            elif path != "":
                # The usual agent, which on Windows also stands in for one that is named.
                agent = stack.enter_context(contextlib.closing(paramiko.Agent()))
        yield agent
