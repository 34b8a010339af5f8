"""Every kind of operation, in flight at once in one tab. A child process can run this as well as a test."""

import os
import threading
import time
from concurrent.futures import Future

import browser_magic as bm
from browser_magic.backends.dialin.target import DialTab
from browser_magic.backends.hub_client import HubAddress
from browser_magic.frame import Preferences
from browser_magic.waiting import Deadline
from tests.support import UNIT, eventually

WAIT = 30 * UNIT
DOWN, UP = 12_000_000, 16_000_000
ECHO = "for await (const m of messages) send(m)"

# `pulses` rises for as long as any timer of ours is in the page.
_CELL = "setInterval(() => pulses++, 20); await fetch('/gate?cell'); 'done'"
_BRIDGE = """
let count = 0
setInterval(() => { pulses++; send(count++) }, 20)
try {
  for await (const m of messages) magic.reply(fetch('/gate?' + m).then(() => m))
} finally { window.cleanedAt = Date.now() }"""


def reach(address):
    """A tab, by the `address` of a `Scene`."""
    match address:
        case ["cdp", url, target, keep_awake]:
            return bm.connect(url, keep_awake=keep_awake).find(target)
        case ["dial-in", url, token, name]:
            return bm.Tab(DialTab(name, lambda: HubAddress(url, token)), Preferences())


def background(call, *arguments, **options):
    """A future, whose `ended` is the time at which it was settled."""
    future = Future()

    def run():
        try:
            outcome = future.set_result, call(*arguments, **options)
        except BaseException as error:
            outcome = future.set_exception, error
        future.ended = time.monotonic()
        outcome[0](outcome[1])

    threading.Thread(target=run, daemon=True).start()
    return future


def is_moving(tab, size):
    """Whether a transfer of about `size` bytes is part of the way."""
    moved, total = tab.runtime(Deadline(WAIT)).link.transfer or (0, 0)
    return moved and abs(total - size) < 1000


def announce(condition):
    """Have a cell print "under way" once `condition()` holds."""
    background(lambda: eventually(condition) and print("under way", flush=True))


class Work:
    """The calls wait for the scene's gate, and the transfers for its slow line."""

    def __init__(self, tab, transfers=True):
        self.tab = tab
        self.watch = None if tab.name else tab.watch("/items")
        self.bridge = tab.bridge(_BRIDGE)
        self.calls = {
            "eval": background(tab.eval, _CELL),
            "ask": background(self.bridge.ask, "question"),
            "fetch": background(tab.fetch, "/items?page=1", items="items", page="page"),
        }
        self.expected = {"eval": "done", "ask": "question", "fetch": [1, 2]}
        self.bridge.wait(3, WAIT)
        eventually(lambda: self.held() >= 3)
        if self.watch:
            self.watch.wait(1, WAIT)
        if transfers:
            self.start_transfers()
        self.arrived = len(self.bridge.messages)

    def start_transfers(self):
        tab, data = self.tab, os.urandom(UP)
        self.expected |= {"download": b"\7" * DOWN, "upload": [UP, data[0], data[-1]]}
        self.calls["download"] = background(tab.eval, f"new Uint8Array({DOWN}).fill(7).buffer")
        eventually(lambda: is_moving(tab, DOWN))
        self.calls["upload"] = background(tab.eval, "[data.length, data[0], data.at(-1)]", {"data": data})
        eventually(lambda: is_moving(tab, UP))

    def held(self):
        """How many requests have reached the gate."""
        return self.tab.fetch("/waiting")

    def is_right(self, name):
        return self.calls[name].result(WAIT) == self.expected[name]

    def check_history(self):
        """Nothing that had arrived is lost, and there is no gap."""
        ticks = list(self.bridge.messages)
        assert len(ticks) >= self.arrived
        assert ticks == list(range(len(ticks)))
        assert not self.watch or self.watch.messages[0].data == {"items": [1]}

    def check_finishes(self):
        """With the gate open, everything ends as if nothing had happened."""
        assert {name: self.is_right(name) for name in self.calls} == dict.fromkeys(self.calls, True)
        self.bridge.wait(len(self.bridge.messages) + 1, WAIT)
        self.check_history()
        if self.watch:
            self.watch.wait(3, WAIT)
            assert [item.data["items"] for item in self.watch.messages] == [[1], [2], []]
        assert (self.bridge.ask("again", WAIT), self.tab.eval("1")) == ("again", 1)
