"""An HTTP relay on loopback, for putting faults between a client and a server."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

DROP = object()


class Relay(ThreadingHTTPServer):
    """`before(path)` may answer in the server's place, and `after(path, body)` may replace its answer.

    Each returns None to let things be, (status, JSON) to reply, or DROP to cut the connection.
    """

    def __init__(self, upstream=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream, self.url = upstream, f"http://127.0.0.1:{self.server_port}"
        self.before, self.after = lambda path: None, lambda path, body: None
        self.jobs = []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        reply = self.server.before(self.path) or self._forward(content)
        if reply is not DROP:
            body = json.dumps(reply[1]).encode()
            self.send_response(reply[0])
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    do_POST = do_GET

    def _forward(self, content):
        url = self.server.upstream + self.path
        response = httpx.request(self.command, url, headers=dict(self.headers), content=content, timeout=60)
        body = response.json()
        if self.path == "/request" and response.is_success:
            self.server.jobs.append(body["id"])
        return self.server.after(self.path, body) or (response.status_code, body)

    def log_message(self, *_):
        pass
