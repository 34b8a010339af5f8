import json
import logging
import socket
import stat
import subprocess

import psutil
import pytest

import browser_magic as bm
from browser_magic.backends.dialin.target import DialledIn
from browser_magic.backends.hub_client import HubAddress
from tests.support.cli import PROGRAM
from tests.support.hub import HubProcess, call


def test_it_listens_on_loopback_only(hub):
    listening = [c.laddr for c in psutil.Process().net_connections() if c.status == psutil.CONN_LISTEN]
    assert [address.ip for address in listening if address.port == hub.port] == ["127.0.0.1"]


def test_its_files_are_private_and_hub_json_goes_when_it_stops(home):
    with bm.Hub(0, home / "bus.db") as hub:
        saved = json.loads((home / "hub.json").read_text())
        assert saved == {"url": hub.url, "token": saved["token"]}
        assert saved["token"] not in repr(hub) + repr(HubAddress.read())
        for name in ("hub.json", "hub.key", "bus.db", "bus.db-wal"):
            assert stat.S_IMODE((home / name).stat().st_mode) == 0o600
    assert not (home / "hub.json").exists()
    with bm.Hub(hub.port):
        assert HubAddress.read().token != saved["token"]


def test_a_port_in_use_says_what_to_do_and_holds_nothing():
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        with pytest.raises(bm.ConnectError, match=f"Port {port} is in use.*\nChoose another with --port"):
            bm.Hub(port)
    with bm.Hub(0):
        assert call("/health").body == {"ok": True}


def test_a_second_hub_is_refused_and_leaves_the_first_alone(hub):
    with pytest.raises(bm.ConnectError, match=f"already running at {hub.url}.\nUse that one"):
        bm.Hub(0)
    assert call("/tabs") == (200, {"tabs": []})
    # POSIX drops a process's locks on a file when it closes any descriptor of it, as a client's look might.
    second = subprocess.run([PROGRAM, "serve", "--port", "0"], capture_output=True, text=True, timeout=60)
    assert "already running" in second.stderr


def test_a_killed_hub_leaves_a_stale_file_that_the_next_replaces():
    with HubProcess() as first, pytest.raises(bm.ConnectError, match="already running"):
        bm.Hub(0)
    with pytest.raises(bm.ConnectError, match=r"hub.json is stale: .*\nStart one with `browser-magic serve`"):
        bm.Bus("ann")
    assert DialledIn().tabs() == []
    with bm.Hub(first.port), bm.Bus("ann") as ann:
        assert ann.send("bob", "t") == 1


def test_a_server_that_has_taken_a_killed_hubs_port_is_sent_nothing(home, site):
    (home / "hub.json").write_text(json.dumps({"url": site.url, "token": "old"}))
    with pytest.raises(bm.ConnectError, match="is stale"):
        bm.Bus("ann")
    assert DialledIn().tabs() == []
    assert site.requests == []


@pytest.mark.parametrize("text", ["", "[]", '{"url": 1, "token": 2}', '{"url": "http://x:y", "token": "t"}'])
def test_a_damaged_or_missing_file_says_what_to_do(home, text):
    with pytest.raises(bm.ConnectError, match=r"No hub is running.*\nStart one"):
        bm.Bus("ann")
    (home / "hub.json").write_text(text)
    with pytest.raises(bm.ConnectError, match=r"is damaged.*\nStart one"):
        bm.Bus("ann")


def test_hub_json_may_have_a_bom_and_crlf(hub, home):
    path = home / "hub.json"
    path.write_bytes(
        json.dumps(json.loads(path.read_text()), indent=1).replace("\n", "\r\n").encode("utf-8-sig")
    )
    assert HubAddress.read().get("/tabs") == {"tabs": []}


def test_no_proxy_sees_the_token(hub, site, monkeypatch):
    for name in ("http_proxy", "HTTP_PROXY", "ALL_PROXY"):
        monkeypatch.setenv(name, site.url)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    with bm.Bus("ann") as ann:
        assert ann.send("bob", "t") == 1
    assert HubAddress.read().get("/tabs") == {"tabs": []}
    assert site.requests == []


def test_tokens_stay_out_of_logs_even_when_a_request_is_malformed(hub, caplog):
    token = HubAddress.read().token
    caplog.set_level(logging.DEBUG)
    call("/tabs")
    call(f"/tabs?token={token}", headers={})
    with socket.create_connection(("127.0.0.1", hub.port)) as client:
        client.sendall(f"GET /tabs HTTP/1.1\r\nAuthorization Bearer {token}\r\n\r\n".encode())
        assert b" 400 " in client.recv(100)
    hub.close()
    assert token not in caplog.text
