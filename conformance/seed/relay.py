"""Stands between drover and the simulator, and keeps a copy of each uploaded file."""

import email
import hashlib
import ssl
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPSConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from support.api import PATIENCE_SECONDS
from support.simulator import HOST, Simulator


@dataclass(frozen=True)
class Relay:
    url: str
    fingerprint: str
    uploads: dict[str, bytes]


def files_in(content_type: str, body: bytes) -> dict[str, bytes]:
    form = email.message_from_bytes(f"Content-Type: {content_type}\r\n\r\n".encode() + body)
    parts = ((part.get_filename(), part.get_payload(decode=True)) for part in form.walk())
    return {name: data for name, data in parts if name and isinstance(data, bytes)}


@contextmanager
def relay(sim: Simulator, folder: Path) -> Iterator[Relay]:
    uploads: dict[str, bytes] = {}
    trust = ssl.create_default_context(cafile=sim.ca)

    class Handler(BaseHTTPRequestHandler):
        def forward(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if self.path.endswith("/upload"):
                uploads.update(files_in(self.headers["Content-Type"], body))
            connection = HTTPSConnection(HOST, sim.port, context=trust, timeout=PATIENCE_SECONDS)
            connection.request(self.command, self.path, body or None, dict(self.headers))
            answer = connection.getresponse()
            text = answer.read()
            connection.close()
            self.send_response_only(answer.status, answer.reason)
            self.send_header("Content-Length", str(len(text)))
            self.end_headers()
            self.wfile.write(text)

        do_GET = do_POST = do_PUT = do_DELETE = forward

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

    key, certificate = folder / "relay.key", folder / "relay.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=relay"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    identity = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    identity.load_cert_chain(certificate, key)
    fingerprint = hashlib.sha256(ssl.PEM_cert_to_DER_cert(certificate.read_text())).digest().hex(":")
    with Server((HOST, 0), Handler) as server:
        server.socket = identity.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield Relay(f"https://{HOST}:{server.server_port}", fingerprint, uploads)
        finally:
            server.shutdown()
