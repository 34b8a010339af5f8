"""The page's own API and traffic."""

import asyncio
import functools
import json
import multiprocessing
import socket
import time

import psutil

from ..harness import Figure, Race, Trial
from ..shapes import frame_checker, mixed, rows_of

ROWS = 230_000  # 50 MB of JSON.
RATE = 2000


def large_response(stage, read):
    from tests.support import Response

    rows = [{"placed": row.pop("at"), **row} for row in rows_of(mixed, ROWS)]
    body = json.dumps({"items": rows}).encode()
    assert len(body) >= 50e6
    url = stage.site.add("/rows", Response(body, headers={"Content-Type": "application/json"}))
    return Trial(functools.partial(read, url), frame_checker(rows))


def ours_fetch(stage):
    yield large_response(stage, functools.partial(stage.tab.fetch, items="items", df=True))


def playwright_in_page(stage):
    import pandas as pd

    page, script = stage.page, "url => fetch(url).then(reply => reply.text())"
    yield large_response(stage, lambda url: pd.DataFrame(json.loads(page.evaluate(script, url))["items"]))


def playwright_request(stage):
    """Not from the page: its driver makes the request, with the browser's cookies."""
    import pandas as pd

    page = stage.page
    yield large_response(stage, lambda url: pd.DataFrame(page.request.get(url).json()["items"]))


def serve_feed(listener):
    """Sends as many frames as it is asked for, `RATE` a second, each with its time."""
    from aiohttp import web

    async def feed(request):
        peer = web.WebSocketResponse(compress=False)
        await peer.prepare(request)
        count, start = int(await peer.receive_str()), time.time()
        for n in range(count):
            if (early := start + n / RATE - time.time()) > 0:
                await asyncio.sleep(early)
            await peer.send_json({"n": n, "due": start + n / RATE, "symbol": "ACME", "price": n / 8})
        await peer.receive()
        return peer

    app = web.Application()
    app.router.add_get("/", feed)
    web.run_app(app, sock=listener, print=None)


def watch_growth(stage, seconds=60):
    """The MB that the process gains in the second half. It fails if a frame is lost or a second late."""
    listener = stage.stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    server = multiprocessing.get_context("spawn").Process(target=serve_feed, args=(listener,))
    server.start()
    stage.stack.callback(server.kill)
    url, count, memory = (
        f"ws://127.0.0.1:{listener.getsockname()[1]}/",
        RATE * seconds,
        psutil.Process().memory_info,
    )
    stage.tab.eval("const feed = new WebSocket(url); await new Promise(go => feed.onopen = go)", {"url": url})
    with stage.tab.watch(websocket=True) as watch:
        stage.tab.eval(f"feed.send({count})")
        for n in range(count):
            frame = watch.recv(timeout=5).data
            assert frame["n"] == n, f"Frame {n} was lost."
            assert time.time() - frame["due"] < 1, f"Frame {n} came over a second late."
            if n == count // 2:
                halfway = memory().rss
        return max(0, memory().rss - halfway) / 1e6


def inspect_plotly(stage):
    """The first call on a newly loaded page, so with installing the runtime."""
    from notebooks import local_site

    stage.tab.goto(f"{local_site.serve()}/chart.html")
    start = time.perf_counter()
    names = [row["name"] for row in stage.tab.inspect()["globals"]]
    assert "Plotly" in names
    return (time.perf_counter() - start) * 1000


CASES = [
    Race("A 50 MB JSON response to a DataFrame", ours_fetch, playwright_in_page, "Playwright", 2, rounds=5),
    Race(
        "The 50 MB response, against `page.request`",
        ours_fetch,
        playwright_request,
        "Playwright",
        2,
        rounds=5,
    ),
    Figure(
        "Watching 2,000 WebSocket frames a second for 60 s, none lost: memory gained in the last 30",
        watch_growth,
        "{:.1f} MB",
        at_most=10,
    ),
    Figure("`inspect` on the Plotly page", inspect_plotly, "{:,.0f} ms", at_most=1000),
]
