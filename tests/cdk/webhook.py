"""A chat webhook on loopback, and an alert for it."""

import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

TOKEN = "T0/B0/hunter2?api-version=1&sig=hunter2%2F"
KEY = "<!channel> <@U1> @here *b* [x](https://example.com) {{DATE(2017-02-14T06:00:00Z)}} ``` é"
NEXT = "  tfstate-guard undo s3://acme-state/prod.tfstate"
ALERT = {"Subject": f"Lost state: {KEY}", "Message": f"Lost state: {KEY}\n\nNext:\n  # Put it back\n{NEXT}\n"}


class Webhook(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.posts.append((self.path, self.headers["Content-Type"], body))
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with HTTPServer(("127.0.0.1", 0), Webhook) as server:
        server.posts, server.status, server.url = [], 202, f"http://127.0.0.1:{server.server_port}/{TOKEN}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
