"""Tabs full of bridges, and the check of every message that they send."""

import itertools
from collections import Counter
from pathlib import Path

from browser_magic.waiting import Deadline

TABS, BRIDGES_PER_TAB, RATE = 5, 10, 10_000
WAIT = 60

_BRIDGE_RATE = RATE / TABS / BRIDGES_PER_TAB
_SCRIPT = Path(__file__).with_name("ticker.js").read_text(encoding="utf-8")
_keys = itertools.count()


class Ledger:
    def __init__(self):
        self.counts = Counter()
        self.problems = []

    def expect(self, what, found, wanted):
        if found != wanted:
            self.problems.append(f"{what}: {found!r:.200}, not {wanted!r:.200}")


class Ticker:
    """A bridge that restarts with its page. Its ticks and its echoes must each come once, and in order."""

    def __init__(self, tab, ledger):
        self.pages = self._ticks = self._sent = self._echoes = self._seen = 0
        self._total = None
        self._ledger = ledger
        inputs = {"rate": _BRIDGE_RATE, "key": f"ticker {next(_keys)}"}
        self.bridge = tab.bridge(_SCRIPT, inputs, restart=True, on=self._check, timeout=WAIT)

    def poke(self):
        self.bridge.send(self._sent)
        self._sent += 1

    def finish(self, reason):
        """After a fault, wait for it to end the bridge. Otherwise stop it, and check that all has come."""
        bridge, expect = self.bridge, self._ledger.expect
        if reason != "stopped":
            bridge.stream.changed.wait(lambda: bridge.closed, Deadline(WAIT))
        bridge.close()
        bridge.wait(len(bridge.messages), WAIT)
        expect("A bridge's ending", (bridge.reason, bridge.error), (reason, None))
        expect("Messages in the history", sum(1 for _ in bridge.messages), self._seen)
        expect("A bridge's notes", bridge.notes.tail(1), [])
        if reason in ("stopped", "tab closed"):
            expect("Ticks at the end", self._ticks, self._total)
        if reason == "stopped":
            expect("Echoes at the end", self._echoes, self._sent)
        self._ledger.counts["messages"] += self._seen

    def _check(self, message):
        self._seen += 1
        if "tick" in message:
            self._ledger.expect("The next tick", message["tick"], self._ticks)
            self._ticks = message["tick"] + 1
        elif "echo" in message:
            self._ledger.expect("The next echo", message["echo"], self._echoes)
            self._echoes = message["echo"] + 1
        elif "total" in message:
            self._total = message["total"]
        else:
            self._ledger.expect("Ticks from the last page", self._ticks, message["previous"])
            self._ticks, self._total = 0, None
            self.pages += 1


class LoadedTab:
    def __init__(self, browser, url, ledger):
        self.url = url
        self.ledger = ledger
        self.tab = browser.open(url)
        self.start()

    def start(self):
        self.tickers = [Ticker(self.tab, self.ledger) for _ in range(BRIDGES_PER_TAB)]

    def finish(self, reason):
        for ticker in self.tickers:
            ticker.finish(reason)

    def use(self):
        """What an analyst does between faults."""
        number = self.ledger.counts["evals"] = self.ledger.counts["evals"] + 1
        code = "const kept = [n, await add(n)]; await magic.sleep(1); kept"
        found = self.tab.eval(code, {"n": number, "add": lambda n: n + 1}, timeout=WAIT)
        self.ledger.expect("An eval", found, [number, number + 1])
        for ticker in self.tickers:
            ticker.poke()
