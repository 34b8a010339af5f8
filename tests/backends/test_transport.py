import asyncio
import contextlib
import shutil
import socket
import ssl
import subprocess

import pytest
from anyio.from_thread import start_blocking_portal

import browser_magic as bm
from browser_magic.backends.transport import WebSocketTransport
from tests.support import UNIT


@pytest.fixture
def over_tls(chrome, tmp_path):
    """The https address of a relay in front of the browser, and the relay's self-signed certificate."""
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    certificate, key = tmp_path / "certificate.pem", tmp_path / "key.pem"
    command = "openssl req -x509 -nodes -newkey rsa:2048 -subj /CN=relay -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    context.load_cert_chain(certificate, key)

    async def pass_on(source, sink):
        with contextlib.suppress(OSError), contextlib.closing(sink):
            while data := await source.read(1 << 16):
                sink.write(data)

    async def join(from_client, to_client):
        from_browser, to_browser = await asyncio.open_connection("127.0.0.1", chrome.port)
        await asyncio.gather(pass_on(from_client, to_browser), pass_on(from_browser, to_client))

    with start_blocking_portal() as portal:
        relay = portal.call(lambda: asyncio.start_server(join, "127.0.0.1", 0, ssl=context))
        yield f"https://127.0.0.1:{relay.sockets[0].getsockname()[1]}", certificate
        portal.call(relay.close)


def test_tls_is_verified_and_carries_both_ways_at_once(over_tls, tab, monkeypatch):
    endpoint, certificate = over_tls
    for untrusted in (endpoint, endpoint.replace("https", "wss")):
        with pytest.raises(bm.ConnectError, match="certificate verify failed"):
            bm.connect(untrusted)
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    sent = [str(number) * 4 ** (number % 9) for number in range(50)]
    with bm.connect(endpoint) as browser:
        echo = browser.tab(tab.id).bridge("for await (const m of messages) send(m)")
        for message in sent:
            echo.send(message)
        echo.wait(len(sent), timeout=30 * UNIT)
    assert echo.messages == sent


def test_an_address_that_this_machine_cannot_use_is_passed_over(chrome, monkeypatch):
    """As `localhost` is ::1 first, in a container without IPv6."""
    usable = socket.getaddrinfo("127.0.0.1", chrome.port, type=socket.SOCK_STREAM)
    unusable = (socket.AF_UNSPEC, *usable[0][1:])
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: [unusable, *usable])
    with contextlib.closing(WebSocketTransport(chrome.ws_url, 20 * UNIT)) as transport:
        transport.send(b'{"id":1,"method":"Browser.getVersion"}')
        assert b"Chrome/" in next(transport.messages())
