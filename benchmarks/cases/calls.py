"""Small calls and small messages."""

import json
import queue
import statistics
import time
from functools import partial

from ..harness import Figure, Race, Trial, time_of
from ..peers import BareSocket, Pychrome

CALLS = 300
ECHO = "for await (const m of messages) send(m)"


def message(i):
    return {"i": i, "symbol": "ACME", "price": i + 0.5}


def messages(count):
    return list(map(message, range(count)))


def small_evals(evaluate, form="document.title.length * 0 + {}"):
    """No two are the same text, so that no cache of compiled code can help."""
    turns = iter(range(10**9))

    def work():
        numbers = [next(turns) for _ in range(CALLS)]
        return [evaluate(form.format(n)) for n in numbers] == numbers

    return Trial(work, bool, CALLS)


def ours_eval(stage, *form):
    yield small_evals(stage.tab.eval, *form)


def playwright_eval(stage, *form):
    yield small_evals(stage.page.evaluate, *form)


def floor_eval(stage, *form):
    yield small_evals(BareSocket(stage).eval, *form)


def with_a_call(contender, stage):
    yield from contender(stage, "document.querySelectorAll('table').length + {}")


def echoes(echo):
    return Trial(lambda: list(map(echo, messages(CALLS))), messages(CALLS).__eq__, CALLS)


def ours_echo(stage):
    with stage.tab.bridge(ECHO) as bridge:
        yield echoes(lambda value: bridge.send(value) or bridge.recv())


def playwright_echo(stage):
    received = []
    stage.page.expose_function("send", lambda value: received.append(value))
    yield echoes(lambda value: stage.page.evaluate("m => { send(m) }", value) or received.pop())


def ours_attach(stage):
    import browser_magic as bm

    opened = []

    def work():
        opened.append(bm.connect(stage.chrome.endpoint))
        return opened[-1].tab().eval("1 + 1")

    yield Trial(work, lambda two: opened.pop().close() or two == 2)


def playwright_attach(stage):
    from playwright.sync_api import sync_playwright

    started = []

    def work():
        started.append(sync_playwright().start())
        return (
            started[-1]
            .chromium.connect_over_cdp(stage.chrome.endpoint)
            .contexts[0]
            .pages[0]
            .evaluate("1 + 1")
        )

    yield Trial(work, lambda two: started.pop().stop() or two == 2)


def burst(count, wrap=""):
    return f"for (let i = 0; i < {count}; i++) send({wrap}({{i, symbol: 'ACME', price: i + 0.5}}))"


def ours_burst_out(stage, count=200_000):
    yield Trial(lambda: list(stage.tab.bridge(burst(count))), messages(count).__eq__, count)


def pychrome_burst_out(stage, count=10_000):
    peer, received = Pychrome(stage), queue.SimpleQueue()
    peer.tab.Runtime.bindingCalled = lambda payload, **_: received.put(json.loads(payload))
    peer.tab.Runtime.addBinding(name="send")

    def work():
        peer.eval(burst(count, "JSON.stringify"))
        return [received.get() for _ in range(count)]

    yield Trial(work, messages(count).__eq__, count)


def ours_burst_in(stage, count=200_000):
    code = """let n = 0
        for await (const m of messages) if (m === 'count') { send(n); n = 0 } else if (m.i === n) n++"""
    values = messages(count)
    with stage.tab.bridge(code) as bridge:

        def work():
            for value in values:
                bridge.send(value)
            return bridge.ask("count")

        yield Trial(work, count.__eq__, count)


def pychrome_burst_in(stage, count=1000):
    peer, values = Pychrome(stage), messages(count)

    def work():
        for value in values:
            peer.call("m => { if (m.i === n) n++ }", value)
        return peer.eval("n")

    yield Trial(work, count.__eq__, count, before=lambda: peer.eval("window.n = 0"))


def magic_overhead(stage):
    from IPython.core.interactiveshell import InteractiveShell

    tab, shell = stage.tab, InteractiveShell.instance()
    shell.run_line_magic("load_ext", "browser_magic")
    plain, magic = small_evals(tab.eval), small_evals(lambda code: shell.run_cell_magic("jseval", "", code))
    return statistics.median(time_of(magic) - time_of(plain) for _ in range(9)) * 1000


def idle_load(stage, seconds=6):
    with stage.tab.bridge(ECHO):
        used = time.process_time()
        time.sleep(seconds)
        return (time.process_time() - used) / seconds * 100


CASES = [
    Race("A small eval", ours_eval, playwright_eval, "Playwright", 2, floor_eval, rounds=15),
    Race(
        "A small eval that calls a function",
        *(partial(with_a_call, ours_eval), partial(with_a_call, playwright_eval), "Playwright", 2),
        partial(with_a_call, floor_eval),
        rounds=15,
    ),
    Race("A message in and its echo out", ours_echo, playwright_echo, "Playwright", 3, rounds=15),
    Race("Attach and first eval", ours_attach, playwright_attach, "Playwright", 3),
    Race("A burst of small messages out, each", ours_burst_out, pychrome_burst_out, "pychrome", 30),
    Race("A burst of small messages in, each", ours_burst_in, pychrome_burst_in, "pychrome", 100),
    Figure("What a magic adds to the Python call", magic_overhead, "{:.2f} ms", at_most=1),
    Figure("An idle bridge's share of a core", idle_load, "{:.2f}%", at_most=1),
]
