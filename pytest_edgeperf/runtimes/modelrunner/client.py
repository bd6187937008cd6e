"""Speaks modelrunner's HTTP protocol."""

import contextlib
import http.client
import json
import secrets
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any
from urllib.parse import urlsplit

from pytest_edgeperf.extend import Artifact, BoardError, RunnerError, UsageError

#: How much of a reply's JSON a message shows.
QUOTED_LENGTH = 200
# How much a message shows of a reply that is not JSON.
_QUOTED_BYTES = 300
_DEFAULT_PORT = 10818
_LONGEST_REPLY = 2**26


class Client:
    """A client of the modelrunner at `url`, which waits `timeout` seconds for it."""

    def __init__(self, url: str, timeout: float) -> None:
        try:
            address = urlsplit(url)
            self._host = address.hostname or ""
            self._port = address.port or _DEFAULT_PORT
        except ValueError:
            raise UsageError("modelrunner's address has a malformed host or port") from None
        if address.username or not self._host:
            raise UsageError("modelrunner's address is a host and a port, with no login")
        self._timeout = timeout

    def upload(self, model: Artifact) -> None:
        """Make `model` the server's model. It is sent as one block."""
        largest_block = self._largest_block()
        if model.size > largest_block:
            raise RunnerError(f"{model.name} is over modelrunner's limit of {largest_block} bytes")
        with model.open() as file:
            content = file.read()
        self._put(model, {"block_count": b"1"})
        self._put(model, {"block_content": content})

    def run(self, count: int, tensors: Mapping[str, bytes]) -> None:
        """Run `count` inferences, with the input tensors that `tensors` gives by name."""
        reply = self.ask("POST", f"/v1?run={count}", tensors)
        if "timing" not in reply:
            raise RunnerError(f"modelrunner did not run the model: {str(reply)[:QUOTED_LENGTH]}")

    def ask(self, verb: str, path: str, parts: Mapping[str, bytes] | None = None) -> dict[str, Any]:
        """Send one request, with any `parts` as a form, and return the JSON object in the reply."""
        status, body = self._exchange(verb, path, parts)
        # It reports a failure with status 200, in a body that is not JSON.
        if status == HTTPStatus.OK:
            reply = _json_object(body)
            if reply is not None:
                return reply
        text = body[:_QUOTED_BYTES].decode(errors="replace")
        raise RunnerError(f"modelrunner answered {verb} {path} with {status}: {text}")

    def _largest_block(self) -> int:
        """Return how many bytes of a model the server takes at once."""
        limits = self.ask("GET", "/v1").get("model_limits")
        if isinstance(limits, dict):
            block_size = limits.get("block_size")
            if isinstance(block_size, int):
                return block_size
        raise RunnerError(f"the server at {self._host}:{self._port} is not a modelrunner")

    def _put(self, model: Artifact, parts: Mapping[str, bytes]) -> None:
        """Send one step of a model's upload."""
        reply = self.ask("PUT", "/v1", parts)
        if reply.get("reply") != "success":
            raise RunnerError(f"modelrunner refused {model.name}: {str(reply)[:QUOTED_LENGTH]}")

    def _exchange(
        self, verb: str, path: str, parts: Mapping[str, bytes] | None
    ) -> tuple[int, bytes]:
        """Send one request on a connection of its own, and return the reply's status and body."""
        form = None
        headers = {}
        if parts:
            boundary = secrets.token_hex(16)
            form = _multipart_form(parts, boundary)
            headers["Content-Type"] = f"multipart/form-data; boundary={boundary}"
        connection = http.client.HTTPConnection(self._host, self._port, timeout=self._timeout)
        try:
            with contextlib.closing(connection):
                connection.request(verb, path, form, headers)
                response = connection.getresponse()
                return response.status, response.read(_LONGEST_REPLY)
        except (OSError, http.client.HTTPException) as error:
            raise BoardError(
                f"cannot reach modelrunner at {self._host}:{self._port}: {error}"
            ) from error


def _json_object(body: bytes) -> dict[str, Any] | None:
    """Return the JSON object that `body` is, or None if it is anything else."""
    try:
        value = json.loads(body)
    except (ValueError, RecursionError):
        return None
    if not isinstance(value, dict):
        return None
    return value


def _multipart_form(parts: Mapping[str, bytes], boundary: str) -> bytes:
    """Return the body of a form that has a file for each part."""
    pieces = []
    for name, content in parts.items():
        head = (
            f"--{boundary}\r\n"
            f'Content-Disposition: form-data; name={json.dumps(name)}; filename="data"\r\n'
            "Content-Type: application/octet-stream\r\n"
            "\r\n"
        )
        pieces += [head.encode(), content, b"\r\n"]
    pieces.append(f"--{boundary}--\r\n".encode())
    return b"".join(pieces)
