import asyncio
import json
import threading
import time

import pytest
from aiohttp import web
from hypothesis import given
from hypothesis import strategies as st

import browser_magic as bm
from browser_magic.backends.cdp.network import pending
from browser_magic.backends.cdp.network.event_stream import EventParser
from browser_magic.backends.cdp.network.exchange import Exchange
from tests.support import Response, Site
from tests.support.seeded import seeded

BIG = 9007199254740993
SCRIPT = {"Content-Type": "text/javascript"}


def received(watch, count):
    """All the items, once `count` have come and the watch has ended."""
    watch.wait(count, timeout=20)
    watch.close()
    return list(watch.messages)


def caught(tab, url, init=None):
    """The item for one request that the page makes."""
    with tab.watch() as watch:
        tab.eval("await (await window.fetch(url, init)).text()", inputs={"url": url, "init": init})
        return watch.recv(timeout=20)


@pytest.fixture(scope="module")
def sockets():
    """The address of a WebSocket server that sends each frame back."""

    async def echo(request):
        socket = web.WebSocketResponse()
        await socket.prepare(request)
        async for frame in socket:
            await (socket.send_str if isinstance(frame.data, str) else socket.send_bytes)(frame.data)
        return socket

    app = web.Application()
    app.router.add_get("/{name}", echo)
    runner, loop = web.AppRunner(app, shutdown_timeout=0.1), asyncio.new_event_loop()
    loop.run_until_complete(runner.setup())
    loop.run_until_complete(web.TCPSite(runner, "127.0.0.1", 0).start())
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    yield f"ws://127.0.0.1:{runner.addresses[0][1]}"
    asyncio.run_coroutine_threadsafe(runner.cleanup(), loop).result()
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()


def test_fetch_and_xhr_across_navigation(tab, site):
    site.add("/api/rows", {"rows": [{"id": BIG}]})
    site.add("/api/moved", Response("", 307, {"Location": "/api/rows"}))
    site.add("/other", {})
    page = """<img src=/api/rows><script>const xhr = new XMLHttpRequest()
        xhr.open('POST', '/api/moved'); xhr.setRequestHeader('Content-Type', 'application/json')
        xhr.send('[1]')</script>"""
    with tab.watch("/API/") as watch:
        tab.eval("await magic.fetch('/other'); await magic.fetch('/api/rows?n=1')")
        tab.goto(site.add("/next", page))
        first, second = received(watch, 2)
    assert (first.url, first.method, first.status, first.request) == (
        f"{site.url}/api/rows?n=1",
        "GET",
        200,
        None,
    )
    assert (second.url, second.method, second.request) == (f"{site.url}/api/moved", "POST", [1])
    assert first.data == second.data == {"rows": [{"id": BIG}]}
    assert abs(first.time.timestamp() - time.time()) < 60
    assert watch.df(items="rows")["id"].tolist() == [BIG, BIG]
    with pytest.raises(bm.FetchError, match="has the keys rows"):
        watch.df(items="rwos")


def test_df_passes_over_other_answers_but_not_over_a_missing_body(tab, site):
    answers = iter(
        [{"rows": [{"n": 1}]}, {"user": 1}, Response({"rows": [{"n": 0}]}, 500), {"rows": [{"n": 2}]}]
    )
    site.add("/q", lambda _: next(answers))
    with tab.watch() as watch:
        tab.eval("for (const _ of '1234') await (await fetch('/q')).text()")
        watch.wait(4, timeout=20)
        assert watch.df(items="rows")["n"].tolist() == [1, 2]
        assert watch.df()["status"].tolist() == [200, 200, 500, 200]
        site.add("/q", Response(iter(["{"]), headers={"Content-Length": 99}))
        tab.eval("(await fetch('/q')).text().catch(() => {})")
    with pytest.raises(bm.FetchError, match="missing") as caught:
        watch.df(items="rows")
    assert caught.value.partial == [{"n": 1}, {"n": 2}]


def test_bodies_are_whole_and_exact(tab, site):
    def slow(_):
        yield "[1,"
        time.sleep(1)
        yield "2]"

    csv = {"Content-Type": "text/csv"}
    expected = {
        site.add(
            "/slow", lambda request: Response(slow(request), headers={"Content-Type": "application/json"})
        ): [1, 2],
        site.add("/utf8", Response("Müller €".encode(), headers=csv)): "Müller €",
        site.add(
            "/declared", Response(b"M\xfcller", headers={"Content-Type": "text/csv; charset=latin1"})
        ): "Müller",
        site.add("/undeclared", Response(b"M\xfcller", headers=csv)): b"M\xfcller",
        site.add("/binary", b"\x00\xff"): b"\x00\xff",
        site.add("/none", Response(b"", 204)): None,
    }
    with tab.watch() as watch:
        tab.eval("for (const url of urls) await (await fetch(url)).blob()", inputs={"urls": list(expected)})
        items = received(watch, len(expected))
    assert [(item.url, item.public()["data"], item.missing) for item in items] == [
        (*pair, "") for pair in expected.items()
    ]


@pytest.mark.parametrize(
    ("kind", "wire", "chromes_text"),
    [
        ("text/csv", "Müller”".encode(), "MÃ¼llerâ€\x9d"),
        ("text/csv; charset=latin1", b"M\xfcller\x94", "Müller”"),
    ],
)
def test_text_that_chrome_has_decoded_by_a_guess_is_put_right(kind, wire, chromes_text):
    reply = {"body": chromes_text, "base64Encoded": False}
    exchange = pending.with_body(Exchange("", "GET", 0, content_type=kind), reply, len(wire))
    assert bm.Item(exchange).data == "Müller”"


def test_a_body_that_never_came_is_marked_missing(tab, site, dead_endpoint):
    site.add(
        "/unread", Response(iter(["[1"]), headers={"Content-Length": "100", "Cache-Control": "no-store"})
    )
    with tab.watch() as watch:
        tab.eval(
            "await fetch(url).catch(() => {}); window.kept = await fetch('/unread')",
            inputs={"url": f"http://{dead_endpoint}"},
        )
        items = received(watch, 1)
    assert [(item.status, item.data, bool(item.missing)) for item in items] == [
        (None, None, True),
        (200, None, True),
    ]


def test_a_response_that_the_page_never_reads(tab, site):
    headers = {"Cache-Control": "no-store", "Content-Type": "application/json"}
    site.add("/sized", Response([1], headers=headers))
    site.add("/streamed", lambda _: Response(iter(["[2", "]"]), headers=headers))
    with tab.watch() as watch:
        tab.eval("window.kept = [await fetch('/sized'), await fetch('/streamed')]; 0")
        assert watch.recv(timeout=20).data == [1]
        tab.eval("await kept[0].text()")
    assert [(item.data, bool(item.missing)) for item in watch.messages] == [([1], False), (None, True)]


def test_another_listener_that_leaves_never_makes_a_body_look_empty(tab, site):
    site.add("/binary", b"data")
    site.add("/empty", lambda _: Response(iter([]), headers={"Content-Type": "text/plain"}))
    read = "for (const url of ['/binary', '/empty']) await (await fetch(url)).blob()"
    with tab.watch() as watch:
        tab.watch(websocket=True).close()
        tab.eval(read)
        assert [watch.recv(timeout=20).public()["data"] for _ in range(2)] == [b"data", ""]
        tab.cdp.Network.enable()
        tab.cdp.Network.disable()
        tab.eval(read)
        item = watch.recv(timeout=20)
    assert item.missing or item.data.read() == b"data"


def test_frames_and_workers_old_and_new(show, site):
    site.add("/who", lambda request: request.query)
    site.add(
        "/w.js",
        Response(
            "const ask = n => fetch('/who?is=' + n).then(r => r.blob());"
            "onmessage = e => ask(e.data); if (name) ask(name)",
            headers=SCRIPT,
        ),
    )
    site.add("/frame", "<script>if (name) fetch('/who?is=' + name).then(r => r.json())</script>")
    tab = show(f"<iframe src={site.other_url}/frame></iframe><script>worker = new Worker('/w.js')</script>")
    with tab.watch("who") as watch:
        tab.frame("frame").eval("magic.fetch('/who?is=old-frame')")
        tab.eval(
            "worker.postMessage('old-worker'); window.second = new Worker('/w.js', {name: 'new-worker'});"
            "document.body.append(Object.assign(document.createElement('iframe'), {name: 'new-frame', src}))",
            inputs={"src": f"{site.third_url}/frame"},
        )
        names = sorted(item.data["is"] for item in received(watch, 4))
    assert names == ["new-frame", "new-worker", "old-frame", "old-worker"]


def test_server_sent_events(tab, site):
    go, done = threading.Event(), threading.Event()

    def events(_):
        yield ": hello\n\n"
        go.wait(20)
        yield 'data: {"n": 1}\r\n\r\nevent: note\ndata: a\ndata: b\n\n'
        done.wait(20)

    for path in ("/old", "/new", "/fetched"):
        site.add(
            path, lambda request: Response(events(request), headers={"Content-Type": "text/event-stream"})
        )
    opened = "const open = url => new Promise(done => { (window[url] = new EventSource(url)).onopen = done })"
    tab.eval(f"{opened}; await open('/old')")
    with tab.watch() as watch:
        tab.eval("await open('/new'); (await fetch('/fetched')).text(); 0")
        go.set()
        items = received(watch, 6)
    done.set()
    for path in ("/old", "/new", "/fetched"):
        assert [(item.event, item.data) for item in items if item.url == site.url + path] == [
            ("", {"n": 1}),
            ("note", "a\nb"),
        ]


@seeded(50)
@given(st.lists(st.integers(0, 40)), st.sampled_from(["\n", "\r\n", "\r"]))
def test_an_event_stream_may_be_cut_anywhere(cuts, newline):
    wire = "\ufeffdata: é€\n\n:x\nevent:e\ndata\ndata:  2\n\ndata: unfinished".replace("\n", newline).encode()
    ends, parser = [*sorted(cuts), len(wire)], EventParser()
    events = [
        event for start, end in zip([0, *ends], ends, strict=False) for event in parser.feed(wire[start:end])
    ]
    assert events == [("message", "é€"), ("e", "\n 2")]


CONNECT = """const connect = name => new Promise(done => {
    (window[name] = new WebSocket(`${base}/${name}?token=s3cret`)).onopen = () => done() })"""


def test_sockets_that_were_already_open_are_told_apart(tab, sockets):
    tab.eval(f"{CONNECT}; await connect('prices'); await connect('chat')", inputs={"base": sockets})
    with tab.watch("prices", websocket=True) as chosen, tab.watch(websocket=True) as everything:
        tab.eval("await connect('late'); for (const socket of [chat, prices, late]) socket.send('same')")
        tab.eval("prices.send(new Uint8Array([255])); prices.send(text)", inputs={"text": f'{{"id": {BIG}}}'})
        assert [item.data for item in received(chosen, 3)] == ["same", b"\xff", {"id": BIG}]
        urls = sorted(item.public()["url"] for item in received(everything, 5))
    assert urls == [f"{sockets}/{name}" for name in ("chat", "late", "prices", "prices", "prices")]


def test_a_watch_that_starts_amid_frames_knows_their_socket(tab, sockets):
    busy = (
        "await connect(name); window[name].onmessage = () => window[name].send(name); window[name].send(name)"
    )
    tab.eval(f"{CONNECT}; for (const name of ['a', 'b']) {{ {busy} }}", inputs={"base": sockets})
    with tab.watch("/a?", websocket=True) as watch:
        assert {item.data for item in received(watch, 50)} == {"a"}
    assert watch.notes.count == 0


def test_a_burst_of_frames_arrives_whole_and_in_order(tab, sockets):
    tab.eval(f"{CONNECT}; await connect('feed')", inputs={"base": sockets})
    with tab.watch(websocket=True) as watch, tab.watch(websocket=True, keep=1) as latest:
        tab.eval("for (let n = 0; n < 3000; n++) feed.send(JSON.stringify({n}))")
        watch.wait(3000, timeout=60)
        assert [item.data for item in received(latest, 3000)] == [{"n": 2999}]
    assert watch.df()["n"].tolist() == list(range(3000))
    assert list(watch.df().columns) == ["time", "n"]


def test_a_watch_ends_with_its_tab(browser, site):
    tab = browser.open(site.url)
    watch = tab.watch()
    tab.close()
    with pytest.raises(bm.Closed, match="tab closed"):
        watch.recv(timeout=20)


def cors(origin):
    allow = {"Origin": origin, "Headers": "authorization, x-csrf, content-type", "Credentials": "true"}
    return {f"Access-Control-Allow-{name}": value for name, value in allow.items()}


def test_a_preflighted_blob_post_is_one_item_and_repeats_the_same(tab, site):
    with Site() as api, tab.watch() as watch:
        url = api.add("/q", Response({}, headers=cors(site.url)))
        post = """{method: 'POST', credentials: 'include', headers: {'X-CSRF': 'c'},
            body: new Blob([new Uint8Array([255, 0])])}"""
        tab.eval(
            f"document.cookie = 'session=1'; await (await fetch(url, {post})).json()", inputs={"url": url}
        )
        (item,) = received(watch, 1)
        tab.fetch(item)
        posts = [
            (each.body, each.headers["X-CSRF"], each.headers["Cookie"])
            for each in api.requests
            if each.method == "POST"
        ]
    assert item.request == b"\xff\x00"
    assert posts == [(b"\xff\x00", "c", "session=1")] * 2


def test_repeating_with_changes(tab, site):
    site.add("/q", {})
    site.add("/else", {})
    tab.eval("document.cookie = 'session=1'")
    headers = {"Authorization": "Bearer t", "Content-Type": "application/json"}
    item = caught(
        tab, "/q?a=1&b=2", {"method": "PUT", "headers": headers, "body": "[1]", "credentials": "omit"}
    )
    tab.fetch(item, params={"b": 3}, json=[BIG])
    tab.fetch("/else", like=item)
    repeat, borrowed = site.seen("/q")[1], site.seen("/else")[0]
    assert (repeat.method, repeat.query, repeat.json()) == ("PUT", {"a": "1", "b": "3"}, [BIG])
    assert (borrowed.method, borrowed.headers["Content-Type"]) == ("GET", None)
    for request in (repeat, borrowed):
        assert (request.headers["Authorization"], request.headers["Cookie"]) == ("Bearer t", None)


@pytest.mark.parametrize("header", ["Authorization", "X-CSRF"])
@pytest.mark.parametrize("api_is_the_pages_origin", [True, False])
def test_captured_headers_stay_with_their_origin(tab, site, header, api_is_the_pages_origin):
    with Site() as elsewhere:
        home = site.url if api_is_the_pages_origin else site.other_url
        away = elsewhere.add("/rows", Response({"rows": [2], "next": None}, headers=cors("*")))
        site.add("/rows", Response({"rows": [1], "next": away}, headers=cors(site.url)))
        site.add(
            "/bounce",
            lambda request: Response(
                "", 204 if request.method == "OPTIONS" else 302, {"Location": away, **cors(site.url)}
            ),
        )
        item = caught(tab, f"{home}/rows", {"headers": {header: "s3cret"}})
        assert tab.fetch(item, items="rows", next="next") == [1, 2]
        for url in (away, away.removeprefix("http:"), f"{elsewhere.url}\\@{home[7:]}/rows"):
            with pytest.raises(bm.FetchError, match="not sent"):
                tab.fetch(url, like=item)
        if header == "Authorization":
            assert tab.fetch("/bounce", like=item)["rows"] == [2]
        else:
            with pytest.raises(bm.FetchError, match="redirected"):
                tab.fetch("/bounce", like=item)
        assert elsewhere.requests
        assert not any("s3cret" in str(request.headers) for request in elsewhere.requests)


def test_no_token_is_shown_or_saved(tab, site, tmp_path):
    site.add("/login", {"access_token": "s3cret-one", "user": "ann"})
    init = {"method": "POST", "headers": {"Authorization": "Bearer s3cret"}, "body": "password=s3cret"}
    with tab.watch(save=tmp_path / "log.jsonl") as watch:
        tab.eval("magic.fetch('/login?key=s3cret', init)", inputs={"init": init})
        (item,) = received(watch, 1)
    saved = (tmp_path / "log.jsonl").read_text()
    assert "s3cret" not in repr(
        [saved, item, item.exchange, watch, watch.messages, item.cells(), watch.df().to_csv()]
    )
    assert json.loads(saved)["data"] == {"access_token": "(hidden)", "user": "ann"}
    assert (item.data["access_token"], item.request) == ("s3cret-one", "password=s3cret")
    ((_, _, note),) = watch.notes.tail(9)
    assert "(hidden)" in note.text
    assert f"from {site.url}/login." in note.text


def test_other_data_is_saved_as_it_came(tab, site, tmp_path):
    quote = {"token": "WBTC-USD", "id": BIG}
    urls = [site.add("/quote", quote), site.add("/binary", b"\xff")]
    with tab.watch(save=tmp_path / "log.jsonl") as watch:
        tab.eval("for (const url of urls) await magic.fetch(url)", inputs={"urls": urls})
        received(watch, 2)
    lines = (tmp_path / "log.jsonl").read_text().splitlines()
    assert ([json.loads(line)["data"] for line in lines], watch.notes.count) == ([quote, "/w=="], 0)
