"""A loopback web server whose pages each test writes for itself."""

import contextlib
import json
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

BLANK_PAGE = "<!doctype html><title>Test page</title><body></body>"


@dataclass
class Request:
    method: str
    path: str
    query: dict[str, str]
    headers: Message
    body: bytes

    def json(self):
        return json.loads(self.body)


@dataclass
class Response:
    """A `str` body is HTML, `bytes` are binary, an iterator is streamed, and the rest is JSON."""

    body: Any = ""
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)


class Site:
    """One server under three origins, each a different site to the browser. `/` is a blank page."""

    def __init__(self):
        self.requests: list[Request] = []
        self._routes = {"/": BLANK_PAGE, "/favicon.ico": Response(status=204)}
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.site = self
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}"
        self.other_url = f"http://localhost:{self.port}"
        self.third_url = f"http://third.localhost:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def add(self, path, answer):
        """Serve `answer` at `path` for every method, and return its URL.

        `answer` is a `Response`, a body for one, or a function from a `Request` to either.
        """
        self._routes[path] = answer
        return self.url + path

    def seen(self, path):
        """The requests made to `path` so far."""
        return [request for request in self.requests if request.path == path]

    def answer(self, request):
        self.requests.append(request)
        answer = self._routes.get(request.path, Response("Not found", 404))
        answer = answer(request) if callable(answer) else answer
        return answer if isinstance(answer, Response) else Response(answer)

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def _serve(self):
        url = urlsplit(self.path)
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        query = dict(parse_qsl(url.query, keep_blank_values=True))
        response = self.server.site.answer(Request(self.command, url.path, query, self.headers, sent))

        body, kind = response.body, "text/html; charset=utf-8"
        if isinstance(body, bytes):
            kind = "application/octet-stream"
        elif not isinstance(body, str | Iterator):
            body, kind = json.dumps(body), "application/json"
        streamed = isinstance(body, Iterator)
        pieces = (p.encode() if isinstance(p, str) else p for p in (body if streamed else [body]))
        if streamed:
            framing = {"connection": "close"}
        else:
            pieces = list(pieces)
            framing = {"content-length": len(pieces[0])}

        self.send_response(response.status)
        chosen = {name.lower(): value for name, value in response.headers.items()}
        for name, value in {"content-type": kind, **framing, **chosen}.items():
            self.send_header(name, str(value))
        self.end_headers()
        for piece in pieces if self.command != "HEAD" else ():
            self.wfile.write(piece)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = _serve

    def log_message(self, *_):
        pass
