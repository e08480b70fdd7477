"""An HTTP server on loopback that gives set answers. It also serves as a proxy, which is asked for whole URLs."""

import contextlib
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Reply(NamedTuple):
    body: bytes = b""
    status: int = 200
    headers: tuple = ()
    cut: bool = False
    """Hang up after half of the body."""
    ranges: bool = False
    """Honour `Range`, unless `If-Range` is not this reply's ETag."""


def redirect(location):
    return Reply(status=302, headers=(("Location", location),))


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        replies = self.server.replies.get(self.path, [Reply(status=404)])
        reply = replies.pop(0) if len(replies) > 1 else replies[0]
        tag = dict(reply.headers).get("ETag")
        if reply.ranges and "Range" in self.headers and self.headers.get("If-Range", tag) == tag:
            start, size = int(self.headers["Range"][6:-1]), len(reply.body)
            headers = (*reply.headers, ("Content-Range", f"bytes {start}-{size - 1}/{size}"))
            reply = Reply(reply.body[start:], 206 if start < size else 416, headers, reply.cut)
        self.send_response(reply.status)
        for name, value in (*reply.headers, ("Content-Length", str(len(reply.body)))):
            self.send_header(name, value)
        self.end_headers()
        with contextlib.suppress(OSError):
            self.wfile.write(reply.body[: len(reply.body) // 2] if reply.cut else reply.body)

    def log_message(self, *arguments):
        pass


class Server(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.replies = {}
        self.requests = []

    def answer(self, path, *replies):
        """Give these replies in turn, and the last one from then on. Return the URL."""
        self.replies[path] = [reply if isinstance(reply, Reply) else Reply(reply) for reply in replies]
        return self.url + path

    @property
    def paths(self):
        return [path for path, _ in self.requests]


@contextlib.contextmanager
def serving(monkeypatch):
    """A server, with none of the machine's proxies or pip settings in the way."""
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith("PIP_"):
            monkeypatch.delenv(name)
    with Server() as server:
        monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
        monkeypatch.setenv("PIP_INDEX_URL", f"{server.url}/simple")
        thread = threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True)
        thread.start()
        try:
            yield server
        finally:
            server.shutdown()
            thread.join()
