"""Hubs of the test's own, and plain ways to talk to them."""

import http.client
import json
import subprocess
from typing import Any, NamedTuple

import websocket

from browser_magic.backends.hub_client import HubAddress

from .cli import PROGRAM
from .waits import UNIT


class HubProcess:
    """`browser-magic serve` in a process that the test may kill. It is serving when this returns."""

    def __init__(self, *options, port=0):
        command = [PROGRAM, "serve", "--port", str(port), *map(str, options)]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        self.greeting = self.process.stdout.readline()
        assert "http://127.0.0.1:" in self.greeting, self.greeting + self.kill()
        self.port = HubAddress.read().port

    def kill(self):
        """`kill -9`. Returns what it had printed since its first line."""
        self.process.kill()
        return self.process.communicate()[0] if not self.process.stdout.closed else ""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()


class Answer(NamedTuple):
    status: int
    body: Any


def bearer():
    return {"Authorization": f"Bearer {HubAddress.read().token}"}


def begin(path, body=None, headers=None):
    """An open response from this home's hub: a POST if there is a body. `headers` replace the token."""
    connection = http.client.HTTPConnection("127.0.0.1", HubAddress.read().port, timeout=40 * UNIT)
    data = body if body is None or isinstance(body, bytes) else json.dumps(body)
    headers = {"Connection": "close", **(bearer() if headers is None else headers)}
    connection.request("GET" if body is None else "POST", path, data, headers)
    return connection.getresponse()


def call(path, body=None, headers=None):
    with begin(path, body, headers) as response:
        return Answer(response.status, json.load(response))


def raw_socket(path, headers=None):
    """A WebSocket to this home's hub, with no `Origin` unless `headers` has one."""
    return websocket.create_connection(
        f"ws://127.0.0.1:{HubAddress.read().port}{path}",
        20 * UNIT,
        header=bearer() if headers is None else headers,
        suppress_origin=True,
        http_proxy_host="unused",
        http_no_proxy=["*"],
    )
