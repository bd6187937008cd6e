"""Stands in for NXP's modelrunner, after the protocol of its open server for microcontrollers."""

import email.parser
import email.policy
import json
from http.server import BaseHTTPRequestHandler, HTTPServer


def reply(layers):
    """Each layer is a name, a type and nanoseconds."""
    return {
        "timing": sum(ns for *_, ns in layers) + 5000,
        "inputs": [],
        "outputs": [],
        "layer_count": len(layers),
        "layers": [
            {"name": name, "type": kind, "avg_timing": ns, "tensor": {"timing": ns}}
            for name, kind, ns in layers
        ],
    }


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        layers = [("npu", "NeutronGraph", 10 * len(self.server.model)), ("out", "SOFTMAX", 40_000)]
        limits = {"model_limits": {"block_size": self.server.block_size}}
        self._send({"/v1": limits, "/v1/model": reply(layers)}[self.path])

    def do_PUT(self):
        parts = self._parts()
        self.server.model = parts.get("block_content", b"")
        self._send({"reply": "success"} if self.server.model or parts["block_count"] else {})

    def do_POST(self):
        self.server.runs.append((int(self.path.removeprefix("/v1?run=")), self._parts()))
        self._send(self.server.complaint or {"timing": 1})

    def _parts(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        head = f"Content-Type: {self.headers['Content-Type']}\r\n\r\n".encode()
        form = email.parser.BytesParser(policy=email.policy.HTTP).parsebytes(head + body)
        return {
            part.get_param("name", header="content-disposition"): part.get_payload(decode=True)
            for part in form.iter_parts()
        }

    def _send(self, content):
        self.send_response(200)
        self.end_headers()
        self.wfile.write((content if isinstance(content, str) else json.dumps(content)).encode())

    def log_message(self, *_):
        pass


class ModelRunner(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.model, self.runs, self.block_size, self.complaint = b"", [], 2**20, None
