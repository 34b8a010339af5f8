"""The server as a process, driven by the SDK's own client."""

import base64
import concurrent.futures
import contextlib
import json
import os
import signal

import pytest
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters

from browser_magic.mcp.results import MAX_CHARACTERS
from tests.support import Response, eventually
from tests.support.cli import PROGRAM, start
from tests.support.proxy import Proxy


class Host:
    def __init__(self, portal, client):
        self.portal, self.client = portal, client

    def start(self, tool, /, **arguments) -> concurrent.futures.Future:
        return self.portal.start_task_soon(self.client.call_tool, tool, arguments)

    def blocks(self, tool, /, *, fails=False, **arguments):
        result = self.start(tool, **arguments).result()
        assert result.is_error == fails, result.content
        return result.content

    def text(self, tool, /, **arguments):
        return "\n".join(block.text for block in self.blocks(tool, **arguments))

    def json(self, tool, /, **arguments):
        return json.loads(self.text(tool, **arguments))


@contextlib.contextmanager
def hosting(*options):
    server = StdioServerParameters(command=PROGRAM, args=["mcp", *options], env=dict(os.environ))
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(server)) as client:
        yield Host(portal, client)


@pytest.fixture(scope="module")
def host(chrome):
    with hosting("--endpoint", chrome.endpoint) as shared:
        yield shared


def test_every_tool_is_described(host):
    tools = {tool.name: tool.description for tool in host.portal.call(host.client.list_tools).tools}
    pages = {"list_tabs", "open", "eval", "fetch", "inspect", "screenshot", "html", "computed"}
    assert pages | {"start_bridge", "start_watch", "send", "read", "stop"} <= tools.keys()
    assert all(tools.values())


def test_an_opened_tab_is_current_and_its_page_can_be_read(host, browser, site):
    page = "<title>Shop</title><script>stock = [1]</script><p style='color: red'>é</p>"
    opened = host.json("open", url=site.add("/shop", page) + "?token=secret", wait="p")
    (entry,) = [entry for entry in host.json("list_tabs") if entry["id"] == opened["id"]]
    assert (entry["title"], entry["url"]) == ("Shop", site.url + "/shop")
    assert host.text("html", selector="p") == '<p style="color: red">é</p>'
    assert host.json("computed", selector="p", props=["color"]) == {"color": "rgb(255, 0, 0)"}
    assert "stock" in json.dumps(host.json("inspect")["globals"])
    (image,) = host.blocks("screenshot", selector="p")
    assert (image.mime_type, base64.b64decode(image.data)[:4]) == ("image/png", b"\x89PNG")
    browser.tab(opened["id"]).close()


def test_eval_keeps_names_and_gives_console_lines(host, tab):
    code = "const big = 2n ** 64n; console.warn('careful'); n + 1"
    assert host.text("eval", code=code, inputs={"n": 1}, tab=tab.id) == "2\n[warn] careful"
    assert host.json("eval", code="[big, NaN]", tab=tab.id) == [2**64, None]


def test_errors_name_their_cause_and_the_server_goes_on(host, tab):
    thrown = host.text("eval", code="console.log('so far'); null.x", tab=tab.id, fails=True)
    assert thrown.startswith("ScriptError: TypeError: ")
    assert thrown.endswith("(line 1)\n[log] so far")
    assert "Timed out after 0.3 s" in host.text("eval", code="for (;;);", tab=tab.id, timeout=0.3, fails=True)
    assert "No tab matches" in host.text("eval", code="1", tab="no such tab", fails=True)
    assert "has no tab_id" in host.text("eval", code="1", tab_id=tab.id, fails=True)
    assert "no stream 'x'" in host.text("read", stream="x", fails=True)
    assert host.json("eval", code="1", tab=tab.id) == 1


def test_cancelling_a_call_stops_its_script(host, tab):
    code = "try { window.state = 'running'; await magic.sleep(1e6) } finally { window.state = 'stopped' }"
    call = host.start("eval", code=code, tab=tab.id, timeout=600)
    eventually(lambda: tab.eval("window.state") == "running")
    call.cancel()
    eventually(lambda: tab.eval("window.state") == "stopped")


def test_a_large_result_is_cut_with_its_size_and_a_way_to_get_less(host, tab):
    shown, note = host.text("eval", code="Array(50_000).fill(7)", tab=tab.id).split("\n")
    assert shown == ("[" + "7," * 50_000)[:MAX_CHARACTERS]
    assert all(part in note for part in ("100,001 characters", "50,000 items", "slice"))


def test_fetch(host, tab, site):
    site.add("/rows", lambda request: {"rows": [1, 2, 2**63][request.json()["at"] :][:2]})
    site.add("/export", Response("a,b", headers={"Content-Disposition": "attachment"}))
    site.add("/binary", b"\xff\xfe\x00")
    paging = {"json": {"at": 0}, "items": "rows", "offset": "json.at"}
    assert host.json("fetch", url="/rows", tab=tab.id, **paging) == [1, 2, 2**63]
    site.add("/broken", {"rows": [1], "next": "/absent"})
    broken = host.text("fetch", url="/broken", items="rows", next="next", tab=tab.id, fails=True)
    assert broken.endswith("\npartial: [1]")
    assert host.text("fetch", url="/export", tab=tab.id) == "a,b"
    assert host.json("fetch", url="/binary", tab=tab.id)["bytes"] == 3
    assert "404" in host.text("fetch", url="/absent", tab=tab.id, fails=True)


def test_a_bridge_is_sent_to_read_and_stopped(host, tab):
    code = "try { for await (const m of messages) send(m) } finally { console.log('bye') }"
    bridge = host.json("start_bridge", code=code, tab=tab.id)
    assert host.json("send", **bridge, value='{"text": true}', reply=True) == '{"text": true}'
    cursor = host.json("send", **bridge, value={"n": 1})["cursor"]
    assert host.json("read", **bridge, cursor=cursor, wait=20) == {
        "messages": [{"n": 1}],
        "cursor": 2,
        "closed": None,
        "total": 2,
    }
    assert host.json("stop", **bridge) == {"closed": "stopped", "total": 2, "console": ["[log] bye"]}
    assert "stopped" in host.text("send", **bridge, value=1, fails=True)
    assert "past the end" in host.text("read", **bridge, cursor=3, fails=True)


def test_reading_from_cursors_gives_every_message_once(host, tab):
    code = "for (let n = 0; n < 20_000; n++) send(n); send('x'.repeat(1e5)); send('last'); throw 'end'"
    bridge = host.json("start_bridge", code=code, tab=tab.id)
    messages, page = [], {"closed": None, "cursor": 0, "total": 0}
    while not page["closed"] or page["cursor"] < page["total"]:
        text = host.text("read", **bridge, cursor=page["cursor"], wait=20)
        assert len(text) < MAX_CHARACTERS + 500
        page = json.loads(text)
        messages += page["messages"]
    *numbers, large, last = messages
    assert (numbers, last, page["closed"]) == (list(range(20_000)), "last", "script error")
    assert "of 100,002 characters" in large
    assert "end" in page["error"]


def test_a_watch_shows_data_but_no_secrets(host, tab, site):
    site.add("/api", {"n": 1})
    watch = host.json("start_watch", url_part="/api", tab=tab.id)
    tab.eval("(await fetch('/api?key=secret', {headers: {Authorization: 'Bearer secret'}})).json()")
    text = host.text("read", **watch, wait=20)
    assert [(item["status"], item["data"]) for item in json.loads(text)["messages"]] == [(200, {"n": 1})]
    assert "secret" not in text
    assert "only listens" in host.text("send", **watch, value=1, fails=True)
    assert host.json("stop", **watch)["closed"] == "stopped"


def test_a_browser_that_comes_back_is_attached_to_again(chrome, tab):
    with Proxy(chrome.port) as tunnel, hosting("--port", str(tunnel.port), "-t", tab.id) as host:
        bridge = host.json("start_bridge", code="for await (const m of messages);")
        tunnel.drop()
        assert host.json("read", **bridge, wait=60)["closed"] == "browser disconnected"
        assert host.json("eval", code="2") == 2


@pytest.mark.parametrize("ending", ["stdin closes", "SIGTERM"])
def test_ending_the_server_lets_its_bridges_clean_up(chrome, tab, ending):
    code = "try { for await (const m of messages); } finally { window.cleaned = true }"
    hello = {
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "test", "version": "1"},
    }
    with start("--endpoint", chrome.endpoint, "-t", tab.id, "mcp") as server:

        def send(method, **fields):
            print(json.dumps({"jsonrpc": "2.0", "method": method, **fields}), file=server.stdin)

        send("initialize", id=1, params=hello)
        server.stdout.readline()
        send("notifications/initialized")
        send("tools/call", id=2, params={"name": "start_bridge", "arguments": {"code": code}})
        assert "bridge1" in server.stdout.readline()
        send("tools/call", id=3, params={"name": "read", "arguments": {"stream": "bridge1", "wait": 60}})
        send("ping", id=4)
        server.stdout.readline()
        server.stdin.close() if ending == "stdin closes" else server.send_signal(signal.SIGTERM)
        server.wait(20)
        assert server.stderr.read() == ""
    assert tab.eval("window.cleaned") is True
