"""modelrunner's HTTP protocol."""

import contextlib
import http.client
import json
import secrets
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from pytest_edgeperf.extend import Artifact, BoardError, RunnerError, UsageError

_PORT = 10818
_LONGEST_REPLY = 2**26


class Client:
    def __init__(self, url: str, timeout: float) -> None:
        try:
            parts = urlsplit(url)
            self._host, self._port = parts.hostname or "", parts.port or _PORT
        except ValueError:
            raise UsageError("modelrunner's address has a malformed host or port") from None
        if parts.username or not self._host:
            raise UsageError("modelrunner's address is a host and a port, with no login")
        self._timeout = timeout

    def upload(self, model: Artifact) -> None:
        limits = self.ask("GET", "/v1").get("model_limits")
        most = limits.get("block_size") if isinstance(limits, dict) else None
        if not isinstance(most, int):
            raise RunnerError(f"the server at {self._host}:{self._port} is not a modelrunner")
        if model.size > most:
            raise RunnerError(f"{model.name} is over modelrunner's limit of {most} bytes")
        with model.open() as file:
            for part in {"block_count": b"1"}, {"block_content": file.read()}:
                if (reply := self.ask("PUT", "/v1", part)).get("reply") != "success":
                    raise RunnerError(f"modelrunner refused {model.name}: {str(reply)[:200]}")

    def run(self, count: int, tensors: Mapping[str, bytes]) -> None:
        if "timing" not in (reply := self.ask("POST", f"/v1?run={count}", tensors)):
            raise RunnerError(f"modelrunner did not run the model: {str(reply)[:200]}")

    def ask(self, verb: str, path: str, parts: Mapping[str, bytes] | None = None) -> dict[str, Any]:
        boundary = secrets.token_hex(16)
        headers = {"Content-Type": f"multipart/form-data; boundary={boundary}"} if parts else {}
        link = http.client.HTTPConnection(self._host, self._port, timeout=self._timeout)
        try:
            with contextlib.closing(link):
                link.request(verb, path, _form(parts, boundary) if parts else None, headers)
                response = link.getresponse()
                body = response.read(_LONGEST_REPLY)
        except (OSError, http.client.HTTPException) as error:
            raise BoardError(
                f"cannot reach modelrunner at {self._host}:{self._port}: {error}"
            ) from error
        # It reports a failure with status 200, in a body that is not JSON.
        with contextlib.suppress(ValueError, RecursionError):
            if response.status == 200 and isinstance(reply := json.loads(body), dict):
                return reply
        text = body[:300].decode(errors="replace")
        raise RunnerError(f"modelrunner answered {verb} {path} with {response.status}: {text}")


def _form(parts: Mapping[str, bytes], boundary: str) -> bytes:
    body = b""
    for name, content in parts.items():
        head = (
            f"--{boundary}\r\nContent-Disposition: form-data; name={json.dumps(name)}; "
            'filename="data"\r\nContent-Type: application/octet-stream\r\n\r\n'
        )
        body += head.encode() + content + b"\r\n"
    return body + f"--{boundary}--\r\n".encode()
