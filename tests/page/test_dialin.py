"""A page's side of dialling in, in Chromium and in Firefox."""

import hmac
import json

import pytest

import browser_magic as bm
from browser_magic.hub import pages
from browser_magic.hub.snippet import bookmarklet, page_token
from browser_magic.page import bundle
from browser_magic.script import Script
from tests.support import UNIT, Response, eventually

WAIT = 20 * UNIT
API = "<script>var appAPI = {add: (a, b) => a + b}, secret = 'hidden', ran = 0</script>"
REPORT = """<script>dial.connected.then(() => 'connected', (error) => error.message)
    .then((body) => fetch('/outcome', {method: 'POST', body}))</script>"""


def outcome(dialler, site, html, **headers):
    """What a page that calls `connectAs` is told."""
    site.requests.clear()
    with dialler.window(site.add("/try", Response(html + REPORT, headers=headers))):
        return eventually(lambda: site.seen("/outcome"))[0].body.decode()


def test_the_snippet_and_its_bookmarklet_need_nothing_else(dialler, site):
    name = "</script> it's 100%"
    script = bm.snippet(name, ["appAPI"])
    with dialler.window(site.add("/pasted", f"{API}<script>{script}</script>")):
        tab = dialler.tab(name)
        assert tab.eval("appAPI.add(1, 2)") == 3
    link = bookmarklet(bm.snippet("marked", full=True))
    assert len(link) < 65_536  # Firefox keeps no longer bookmark.
    html = f'<title>Kept</title><a href="{link}"></a><script>document.links[0].click()</script>'
    with dialler.window(site.add("/marked", html)):
        assert dialler.tab("marked").eval("[document.title, typeof browserMagic]") == ["Kept", "undefined"]


def test_safe_mode_shows_the_built_ins_and_what_is_exposed_only(dialler, site):
    with dialler.page(site, API, expose=["appAPI"]) as tab:
        assert tab.eval("await magic.sleep(1); const sum = appAPI.add(Math.abs(-1), n); sum", {"n": 2}) == 3
        assert tab.eval("[this, (function () { return this })(), typeof window]") == [None, None, "undefined"]
        withheld = [
            "window",
            "self",
            "globalThis",
            "top",
            "document",
            "location",
            "localStorage",
            "WebSocket",
            "secret",
        ]
        calls = ["fetch('/')", "eval('1')", "Function('')", "magic.fetch('/')", "magic.click('a')"]
        for code in [*(f"{name}.x" for name in withheld), *calls, "leak = 1", "import('/m.js')"]:
            with pytest.raises(bm.ScriptError, match="safe mode"):
                tab.eval(code)
        assert tab.eval("const important = {import: 'import(x)'}; important.import") == "import(x)"
        with tab.bridge("for await (const m of messages) magic.reply([m, typeof document])") as bridge:
            assert bridge.ask(1, WAIT) == [1, "undefined"]
        for tool in (lambda: tab.fetch("/"), lambda: tab.html("body"), tab.inspect):
            with pytest.raises(bm.Unsupported, match="--full"):
                tool()


def test_no_request_loosens_safe_mode(dialler, site, monkeypatch):
    with dialler.page(site, API + "<script>location.hash = 'token'</script>", expose=["appAPI"]) as tab:
        assert tab.url == site.url + "/"
        with pytest.raises(bm.ScriptError, match="secret is not available"):
            tab.eval("secret", safe=["secret"])
        with pytest.raises(bm.ScriptError, match="appAPI is not available"):
            tab.eval("appAPI", safe=[])
        # A client whose source closes the wrapper, to run outside the scope.
        breakout = "0)})()}, appAPI.add = null, function(){(function(){(0"
        with monkeypatch.context() as patch:
            patch.setattr(Script, "source", lambda *_: breakout)
            with pytest.raises(bm.ScriptError, match="SyntaxError"):
                tab.eval("1")
        assert tab.eval("appAPI.add(1, 1)") == 2


def test_a_page_is_in_safe_mode_unless_it_says_otherwise(dialler, site):
    with dialler.page(site, API) as tab:
        assert tab.eval("[typeof appAPI, typeof document]") == ["undefined", "undefined"]


@pytest.mark.parametrize(
    ("policy", "forbidden"),
    [
        ("connect-src 'self'", "connecting to ws://127.0.0.1"),
        ("script-src 'unsafe-inline' http://127.0.0.1:*", "evaluating code"),
    ],
)
def test_a_page_is_told_what_its_csp_forbids(dialler, site, policy, forbidden):
    told = outcome(dialler, site, dialler.html("strict", full=True), **{"Content-Security-Policy": policy})
    assert f"Content Security Policy forbids {forbidden}" in told


def test_a_page_cannot_take_another_tabs_name(dialler, site, monkeypatch):
    monkeypatch.setattr(pages, "_HANDOVER_SECONDS", 0.05)
    with dialler.page(site, API, full=True) as first:
        assert "Another tab is connected as" in outcome(dialler, site, dialler.html(first.name))
        assert "token is not this hub's" in outcome(
            dialler, site, dialler.html("free", token=page_token(first.name))
        )
        assert first.eval("secret") == "hidden"


def test_connecting_again_replaces_the_pages_own_connection_and_close_ends_it(dialler, site):
    with dialler.page(site, API, full=True) as tab:
        again = json.dumps([tab.name, {"token": page_token(tab.name), "expose": ["dial"]}])
        bridge = tab.bridge(
            f"window.dial = browserMagic.connectAs(...{again}); for await (const m of messages);"
        )
        eventually(lambda: bridge.closed)
        assert tab.eval("typeof secret") == "undefined"
        with pytest.raises(bm.Closed, match="browser disconnected"):
            tab.eval("dial.close(); await magic.sleep(1e5)")
        eventually(lambda: tab.name not in dialler.names())


def test_a_page_comes_back_after_the_hub_restarts(dialler, site, tmp_path, monkeypatch):
    monkeypatch.setenv("BROWSER_MAGIC_HOME", str(tmp_path))
    with bm.Hub(0) as hub:
        url = site.add("/", f"{API}<script>{bm.snippet('app', full=True)}</script>")
        with dialler.window(url), eventually(lambda: tried(bm.connect)) as browser:
            tab = browser.tab("app")
            bridge = tab.bridge("try { for await (const m of messages); } finally { ran++ }")
            hub.close()
            eventually(lambda: bridge.reason == "browser disconnected")
            with pytest.raises(bm.ConnectError, match="No hub is running"):
                tab.eval("1")
            with bm.Hub(hub.port):
                eventually(browser.tabs)
                assert tab.eval("ran") == 1


def tried(connect):
    try:
        return connect()
    except bm.ConnectError:
        return None


def test_a_page_gives_nothing_to_another_hub_on_its_port_even_on_plain_http(dialler, site, tmp_path):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BROWSER_MAGIC_HOME", str(tmp_path))
        stranger = bm.Hub(0)
    with stranger:
        html = "<script>delete Crypto.prototype.subtle</script>" + dialler.html("app", port=stranger.port)
        assert "token is not this hub's" in outcome(dialler, site, html)


def test_a_page_cannot_use_the_control_routes_even_with_the_control_token(dialler, site):
    token = json.loads((dialler.home / "hub.json").read_text())["token"]
    attempts = """
        const send = fetch(`${hub}/tabs`, {headers: {Authorization: `Bearer ${token}`}})
        const socket = new WebSocket(`${hub.replace('http', 'ws')}/bus/follow?name=x`)
        const opened = new Promise((...settle) => { [socket.onopen, socket.onerror] = settle })
        return (await Promise.allSettled([send, opened])).map((each) => each.status)"""
    with dialler.page(site, full=True) as tab:
        assert tab.eval(attempts, {"hub": dialler.hub.url, "token": token}) == ["rejected"] * 2


def test_the_pages_hmac_is_pythons_at_every_padding(tab):
    pairs = [["k" * (size % 70), "é" + "t" * size] for size in range(140)]
    code = f"{bundle('hmac')}; pairs.map((pair) => hmacSha256(...pair))"
    expected = [hmac.new(key.encode(), text.encode(), "sha256").hexdigest() for key, text in pairs]
    assert tab.eval(code, {"pairs": pairs}) == expected


def test_an_old_browser_is_told_which_ones_work(dialler, site):
    html = "<script>delete AbortSignal.any</script>" + dialler.html("old")
    assert "too old" in outcome(dialler, site, html)
