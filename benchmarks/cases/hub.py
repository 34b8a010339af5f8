"""Dial-in against a debugging port, and the bus. The hub has a process of its own throughout."""

import os
import statistics
import subprocess
import sys
import time
from functools import partial

from .. import shapes
from ..harness import Figure, Race
from .calls import message, ours_eval
from .tables import ours_frame

MESSAGES = 20_000
ASKS = 1000

PEER = """
import browser_magic as bm
bus, seen = bm.Bus("peer"), []
bus.on("tick", lambda m: seen.append(m.payload["i"]))
bus.on("count", lambda m: bus.reply(m, len(seen) if seen == list(range(len(seen))) else None))
bus.on("echo", lambda m: bus.reply(m, m.payload))
print(flush=True)
input()"""


def start_hub(stage, *options):
    from tests.support.hub import HubProcess

    stage.stack.enter_context(HubProcess(*options))


def dialled_in(contender, stage):
    """`contender`, with a tab that dials in as the stage's, and no debugger attached to it."""
    import browser_magic as bm
    from tests.support import eventually

    start_hub(stage)
    url = stage.site.add("/dial", f"<script>{bm.snippet('bench', full=True)}</script>")
    with bm.connect(stage.chrome.endpoint) as opener:
        opener.tab().goto(url)
    eventually(lambda: any(tab.name for tab in stage.browser.tabs()))
    stage.tab = stage.browser.tab("bench")
    yield from contender(stage)


def bus_with_peer(stage, history=False):
    import browser_magic as bm

    start_hub(stage, *(["--history", f"{os.environ['BROWSER_MAGIC_HOME']}/bus.db"] if history else []))
    peer = subprocess.Popen([sys.executable, "-c", PEER], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    stage.stack.callback(peer.communicate, b"\n")
    peer.stdout.readline()
    return stage.stack.enter_context(bm.Bus("bench"))


def rate(history, stage):
    bus = bus_with_peer(stage, history)
    start = time.perf_counter()
    for i in range(MESSAGES):
        bus.send("peer", "tick", message(i))
    assert bus.ask("peer", "count") == MESSAGES
    return MESSAGES / (time.perf_counter() - start)


def ask_time(stage):
    bus, times = bus_with_peer(stage), []
    for i in range(ASKS):
        start = time.perf_counter()
        assert bus.ask("peer", "echo", message(i)) == message(i)
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1000


ours_rows = partial(ours_frame, shapes.mixed, 100_000)

CASES = [
    Race(
        "Dial-in: a small eval", partial(dialled_in, ours_eval), ours_eval, "ours over CDP", 1 / 3, rounds=15
    ),
    Race(
        "Dial-in: 100,000 rows to a DataFrame",
        partial(dialled_in, ours_rows),
        ours_rows,
        "ours over CDP",
        1 / 2,
    ),
    Figure("Bus: messages between two processes", partial(rate, False), "{:,.0f} a second", at_least=5000),
    Figure("Bus: the same with --history", partial(rate, True), "{:,.0f} a second", at_least=5000),
    Figure("Bus: an ask and its reply, at the median", ask_time, "{:.2f} ms", at_most=5),
]
