"""A webhook and a mail server on loopback, which keep what they are sent."""

import email.policy
import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from types import SimpleNamespace

from aiosmtpd.controller import Controller

from tests.servers import free_port


class _Webhook(BaseHTTPRequestHandler):
    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.server.status == 200:
            self.server.received.append(message | {"path": self.path})
        self.send_response_only(self.server.status)
        self.end_headers()


@contextmanager
def webhook():
    """Set its `status` to make it refuse."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Webhook) as server:
        server.received, server.status = [], 200
        server.address = f"127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def mail_server(**options):
    received = []

    async def keep(server, session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.SMTP)
        received.append(message)
        return "250 OK"

    handler = SimpleNamespace(handle_DATA=keep)
    controller = Controller(handler, hostname="127.0.0.1", port=free_port(), **options)
    controller.start()
    try:
        yield SimpleNamespace(received=received, address=f"127.0.0.1:{controller.port}")
    finally:
        controller.stop()
