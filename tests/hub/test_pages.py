"""The hub's side of dialling in, with plain sockets in the place of pages."""

import contextlib
import json
import struct
from concurrent.futures import ThreadPoolExecutor
from socket import SHUT_WR

import pytest
import websocket

import browser_magic as bm
from browser_magic.backends.dialin.frames import WHOLE
from browser_magic.hub.snippet import page_token
from tests.support import UNIT, eventually
from tests.support.hub import bearer, call, raw_socket

PAGE = {"Origin": "https://app.example.test"}


@pytest.fixture
def connect(hub):
    with contextlib.ExitStack() as stack:

        def open_socket(path, headers):
            socket = raw_socket(path, headers)
            stack.callback(socket.shutdown)
            return socket

        yield open_socket


def register(connect, name, token):
    socket = connect("/dial", PAGE)
    socket.send(json.dumps({"name": name, "nonce": "1"}))
    proof = json.loads(socket.recv())["proof"]
    assert proof != page_token(name)
    socket.send(json.dumps({"token": token, "title": "T", "url": "https://app.example.test/", "expose": []}))
    return socket, json.loads(socket.recv())


def names():
    return [tab["name"] for tab in call("/tabs").body["tabs"]]


def test_only_a_names_own_token_registers_it(connect):
    for token in ("", "wröng", page_token("other"), bearer()["Authorization"].split()[1]):
        assert "token is not the one for 'app'" in register(connect, "app", token)[1]["error"]
    assert names() == []
    assert register(connect, "app", page_token("app"))[1] == {"type": "welcome"}
    assert call("/tabs").body["tabs"] == [
        {"name": "app", "title": "T", "url": "https://app.example.test/", "expose": []}
    ]


@pytest.mark.parametrize(
    "frame", ["", "{", "[]", '{"name": "", "nonce": ""}', '{"type": "call", "name": "app"}']
)
def test_a_malformed_frame_is_refused_and_disturbs_no_other_page(connect, frame):
    register(connect, "app", page_token("app"))
    stranger, registered = connect("/dial", PAGE), register(connect, "odd", page_token("odd"))[0]
    for socket in (stranger, registered):
        socket.send(frame)
        assert json.loads(socket.recv())["type"] == "refused"
    assert names() == ["app"]


def test_an_oversized_frame_closes_its_own_socket(connect):
    socket, _ = register(connect, "app", page_token("app"))
    socket.sock.sendall(struct.pack("!BBQ4x", 0x81, 0xFF, 1 << 30))
    assert int.from_bytes(socket.recv_frame().data[:2]) == 1009
    eventually(lambda: names() == [])


def test_a_links_key_works_once(connect):
    page, _ = register(connect, "app", page_token("app"))
    client = connect("/link?name=app", bearer())
    key = json.loads(page.recv())["key"]
    connect(f"/answer?key={key}", PAGE).send("R")
    assert client.recv() == b"R"
    for path in (f"/answer?key={key}", f"/answer?key={page_token('app')}", "/answer"):
        with pytest.raises(websocket.WebSocketBadStatusException, match="403"):
            connect(path, PAGE)


@pytest.mark.parametrize("frame", ["?", "Tnot a packet", 'L{"kind": "B", "size": 1e15}', "A{"])
def test_a_page_that_talks_nonsense_ends_its_own_link(connect, frame):
    page, _ = register(connect, "app", page_token("app"))
    with bm.connect() as browser, ThreadPoolExecutor(1) as pool:
        evaluating = pool.submit(browser.tab("app").eval, "1")
        while (message := json.loads(page.recv()))["type"] != "call":
            pass
        link = connect(f"/answer?key={message['key']}", PAGE)
        link.send("R")
        link.recv()
        link.send(frame)
        assert evaluating.exception().reason == "browser disconnected"
    assert names() == ["app"]


def test_a_client_that_hangs_up_with_data_still_owed_to_it_ends_its_link(connect):
    """As behind a tunnel, where the client's death reaches the hub as a plain end of input."""
    page, _ = register(connect, "app", page_token("app"))
    client = connect("/link?name=app", bearer())
    link = connect(f"/answer?key={json.loads(page.recv())['key']}", PAGE)
    link.settimeout(0.5)
    with contextlib.suppress(TimeoutError):
        for _ in range(1000):
            link.sock.sendall(struct.pack("!BBQ4x", 0x82, 0xFF, 1 << 19) + bytes(1 << 19))
    client.sock.shutdown(SHUT_WR)
    link.settimeout(20 * UNIT)
    assert link.recv_frame().opcode == websocket.ABNF.OPCODE_CLOSE


def test_the_hub_never_hangs_up_on_a_client_that_has_yet_to_read_the_end(connect):
    """A closed socket would answer that client's heartbeat with a reset, which discards what is unread."""
    page, _ = register(connect, "app", page_token("app"))
    client = connect("/link?name=app", bearer())
    link = connect(f"/answer?key={json.loads(page.recv())['key']}", PAGE)
    link.send("Tlast")
    link.close(4000)
    assert [client.recv() for _ in range(4)] == [b"Tlast", b"", b"navigated", WHOLE]
    client.send_binary(b"Tbeat")
    client.ping("still there")
    assert client.recv_frame().data == b"still there"
