import base64
import hashlib
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from browser_magic.backends.cdp import dial, discover, installed, launched
from browser_magic.backends.cdp.discover import Places
from browser_magic.errors import ConnectError
from tests.support import UNIT, Response, eventually


def product(found):
    """Asks the browser what it is, and hangs up."""
    found.transport.send(b'{"id":1,"method":"Browser.getVersion"}')
    answer = json.loads(next(found.transport.messages()))
    found.transport.close()
    return answer["result"]["product"]


class Prompting(BaseHTTPRequestHandler):
    """Chrome with the chrome://inspect switch on: 404 on /json, and a handshake that waits for the user."""

    protocol_version = "HTTP/1.1"

    def do_GET(self):
        if "Sec-WebSocket-Key" not in self.headers:
            self.send_error(404)
            return
        self.server.handshakes.append((self.path, self.headers))
        self.server.clicked.wait(30 * UNIT)
        if not self.server.allow:
            self.send_error(403)
            return
        key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
        self.send_response(101)
        self.send_header("Upgrade", "websocket")
        self.send_header("Connection", "Upgrade")
        self.send_header(
            "Sec-WebSocket-Accept", base64.b64encode(hashlib.sha1(key.encode()).digest()).decode()
        )
        self.end_headers()
        self.server.hung_up = self.rfile.read(1) == b""
        self.close_connection = True

    def log_message(self, *_):
        pass


@pytest.fixture
def everyday(tmp_path):
    with ThreadingHTTPServer(("127.0.0.1", 0), Prompting) as server:
        server.handshakes, server.allow, server.clicked, server.hung_up = [], True, threading.Event(), False
        server.profile = tmp_path
        (tmp_path / "DevToolsActivePort").write_text(f"{server.server_port}\n/devtools/browser/abc")
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.clicked.set()
        server.shutdown()


@pytest.fixture
def unpinned(monkeypatch):
    monkeypatch.delenv("BROWSER_MAGIC_ENDPOINT")


@pytest.mark.parametrize(
    "form",
    [
        "{port}",
        " {port}\r\n",
        ":{port}",
        "127.0.0.1:{port}",
        "localhost:{port}",
        "http://127.0.0.1:{port}/",
        "http://127.0.0.1:{port}/json/version",
        "{ws_url}",
        "ws://127.0.0.1:{port}/devtools/page/ABC",
    ],
)
def test_every_form_of_endpoint_reaches_the_browser(chrome, form):
    assert "Chrome/" in product(discover.attach(form.format(port=chrome.port, ws_url=chrome.ws_url)))


@pytest.mark.parametrize("socket_url", [False, True])
def test_a_host_name_that_chrome_rejects_is_dialled_by_number(chrome, monkeypatch, socket_url):
    resolve = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *rest, **more: resolve("127.0.0.1", *rest, **more))
    monkeypatch.setattr(socket, "gethostbyname", lambda _: "127.0.0.1")
    endpoint = (chrome.ws_url if socket_url else chrome.endpoint).replace("127.0.0.1", "docker-host.test")
    assert "Chrome/" in product(discover.attach(endpoint))


def test_proxy_settings_are_ignored(chrome, site, monkeypatch):
    for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(name, site.url)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    assert "Chrome/" in product(discover.attach(chrome.endpoint))
    assert site.requests == []


@pytest.mark.parametrize(
    "text", ["", "chrome", "0", "70000", "host:port", "ftp://x:1", "http://", "a b:1", "[::1"]
)
def test_what_is_no_endpoint_is_refused_before_dialling(text):
    with pytest.raises(ConnectError, match="is not an endpoint"):
        dial.parse(text)


def test_a_dead_endpoint_says_so_and_keeps_its_secrets(dead_endpoint):
    with pytest.raises(ConnectError) as caught:
        discover.attach(f"ws://me:hunter2@{dead_endpoint}/hunter2?token=hunter2")
    assert caught.value.tried == [f"{dead_endpoint}: nothing is listening there"]
    assert "hunter2" not in str(caught.value)
    assert all(place in str(caught.value) for place in ("WSL", "Docker", "remote kernel"))


@pytest.mark.parametrize(
    "answer", ["<html>", {"Browser": "node.js"}, [], Response(status=404), Response(status=500)]
)
def test_another_kind_of_server_is_named_as_such(site, answer):
    site.add("/json/version", answer)
    with pytest.raises(ConnectError, match="not as a browser's debugging port"):
        discover.attach(site.url)


def test_a_silent_server_times_out(monkeypatch):
    monkeypatch.setattr(dial, "ANSWER_SECONDS", 0.1)
    with (
        socket.create_server(("127.0.0.1", 0)) as silent,
        pytest.raises(ConnectError, match="did not answer"),
    ):
        discover.attach(silent.getsockname()[1])


def test_credentials_and_query_go_with_the_handshake_and_no_origin_does(everyday):
    everyday.clicked.set()
    found = discover.attach(f"http://me:p%40ss@127.0.0.1:{everyday.server_port}?token=t")
    found.transport.close()
    ((path, headers),) = everyday.handshakes
    assert path == "/devtools/browser?token=t"
    assert base64.b64decode(headers["Authorization"].removeprefix("Basic ")) == b"me:p@ss"
    assert "Origin" not in headers
    assert found.how == f"Attached to the browser at 127.0.0.1:{everyday.server_port}."


@pytest.mark.usefixtures("unpinned")
class TestSearch:
    def test_the_everyday_browser_is_asked_once_and_waited_for(self, everyday):
        said = []

        def click(line):
            said.append(line)
            everyday.clicked.set()

        found = discover.find(say=click, places=Places(None, [everyday.profile]))
        found.transport.close()
        assert ["click Allow in Chrome" in line for line in said] == [True]
        assert len(everyday.handshakes) == 1
        assert "everyday" in found.how

    def test_cancel_is_final(self, everyday):
        everyday.allow = False
        everyday.clicked.set()
        with pytest.raises(ConnectError, match="Cancel"):
            discover.find(places=Places(everyday.server_port, [everyday.profile]))
        assert len(everyday.handshakes) == 1

    def test_a_socket_that_is_allowed_after_an_interrupt_is_closed(self, everyday):
        def interrupt(_):
            raise KeyboardInterrupt

        with pytest.raises(KeyboardInterrupt):
            discover.find(say=interrupt, places=Places(None, [everyday.profile]))
        everyday.clicked.set()
        eventually(lambda: everyday.hung_up)

    def test_a_launched_browser_comes_before_the_port_which_comes_before_the_everyday_one(
        self, chrome, everyday
    ):
        places = Places(chrome.port, [everyday.profile])
        found = discover.find(places=places)
        assert (found.how, found.endpoint) == (
            f"Attached to the browser at 127.0.0.1:{chrome.port}.",
            chrome.endpoint,
        )
        assert "Chrome/" in product(found)
        launched.remember("profile work", chrome.ws_url)
        found = discover.find(places=places)
        assert "launched earlier (profile work)" in found.how
        assert "Chrome/" in product(found)
        assert everyday.handshakes == []

    def test_another_browser_on_a_launched_ones_port_is_left_alone(self, chrome):
        launched.remember("profile work", chrome.ws_url + "-earlier")
        with pytest.raises(ConnectError, match=r"\(profile work\): it has ended"):
            discover.find()

    def test_a_failure_lists_what_was_tried(self, dead_endpoint, tmp_path):
        (tmp_path / "DevToolsActivePort").write_text("")
        port = int(dead_endpoint.partition(":")[2])
        with pytest.raises(ConnectError, match="%browser launch") as caught:
            discover.find(places=Places(port, [tmp_path, tmp_path / "absent"]))
        assert caught.value.tried == [
            "a browser launched earlier: none is running",
            f"the browser at {dead_endpoint}: nothing is listening there",
            "your everyday Chrome: remote debugging is not switched on",
        ]


def test_a_pinned_endpoint_is_the_only_one_tried(chrome, dead_endpoint, monkeypatch):
    with pytest.raises(ConnectError) as caught:
        discover.find(places=Places(chrome.port))
    assert caught.value.tried == [f"{dead_endpoint} (BROWSER_MAGIC_ENDPOINT): nothing is listening there"]
    monkeypatch.setenv("BROWSER_MAGIC_ENDPOINT", str(chrome.port))
    assert "Chrome/" in product(discover.find())


@pytest.mark.parametrize(
    ("platform", "chrome_folder"),
    [
        ("linux", ".config/google-chrome"),
        ("darwin", "Library/Application Support/Google/Chrome"),
        ("win32", "AppData/Local/Google/Chrome/User Data"),
    ],
)
def test_everyday_profiles_follow_the_system(platform, chrome_folder, monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("XDG_CONFIG_HOME", "LOCALAPPDATA"):
        monkeypatch.delenv(name, raising=False)
    assert installed.everyday_profiles(platform)[0] == tmp_path / chrome_folder
