"""Runs contenders in turn, each in its own process with its own browser, and checks every result."""

import contextlib
import gc
import multiprocessing
import os
import statistics
import sys
import tempfile
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

PATIENCE = 600


@dataclass
class Trial:
    """`work()` is timed, and does `count` operations. `check(result)` must be true. `before()` is untimed."""

    work: Callable
    check: Callable
    count: int = 1
    before: Callable = lambda: None


@dataclass
class Race:
    """`ours`, `peer` and `floor` are contenders: generator functions of a `Stage` that yield one `Trial`.

    They are pickled, so each is a module-level function or a `functools.partial` of one. The ratio is the
    peer's time over ours; `at_least` is its target.
    """

    title: str
    ours: Callable
    peer: Callable
    peer_name: str
    at_least: float | None = None
    floor: Callable | None = None
    rounds: int = 7


@dataclass
class Figure:
    """`measure(stage)` returns a number, which `form` formats, as in "{:,.0f} a second"."""

    title: str
    measure: Callable
    form: str
    at_least: float | None = None
    at_most: float | None = None


@dataclass
class Stage:
    """What a contender may use. Each part is started on first use and ended with `stack`."""

    stack: contextlib.ExitStack = field(default_factory=contextlib.ExitStack)

    @cached_property
    def site(self):
        from tests.support import Site

        return self.stack.enter_context(Site())

    @cached_property
    def chrome(self):
        from tests.support import Chrome

        return self.stack.enter_context(Chrome())

    @cached_property
    def browser(self):
        import browser_magic as bm

        return self.stack.enter_context(bm.connect(self.chrome.endpoint))

    @cached_property
    def tab(self):
        """Ours, on the site's blank page."""
        tab = self.browser.tab()
        tab.goto(self.site.url)
        return tab

    @cached_property
    def playwright(self):
        from playwright.sync_api import sync_playwright

        return self.stack.enter_context(sync_playwright())

    @cached_property
    def page(self):
        """Playwright's, on the site's blank page."""
        page = self.playwright.chromium.connect_over_cdp(self.chrome.endpoint).contexts[0].pages[0]
        page.goto(self.site.url)
        return page


def _serve(pipe, function, is_figure):
    """In the child: answer each request with one measurement."""
    sys.modules["wsaccel"] = None  # It is the pychrome peer's alone, which lets it back in.
    stage = Stage()
    try:
        with tempfile.TemporaryDirectory() as home, stage.stack:
            os.environ.update(BROWSER_MAGIC_HOME=home, BROWSER_MAGIC_ENDPOINT="127.0.0.1:1")
            trial = (
                None if is_figure else stage.stack.enter_context(contextlib.contextmanager(function)(stage))
            )
            pipe.send(0.0)
            while pipe.recv():
                pipe.send(function(stage) if is_figure else time_of(trial))
    except Exception:
        pipe.send(traceback.format_exc())


def time_of(trial):
    """Seconds for one operation."""
    trial.before()
    gc.collect()
    start = time.perf_counter()
    result = trial.work()
    seconds = time.perf_counter() - start
    if not trial.check(result):
        raise AssertionError(f"Wrong result: {result!r:.300}")
    return seconds / trial.count


@contextlib.contextmanager
def _worker(function, is_figure=False):
    context = multiprocessing.get_context("spawn")
    pipe, theirs = context.Pipe()
    process = context.Process(target=_serve, args=(theirs, function, is_figure))
    process.start()
    theirs.close()

    def answer():
        reply = pipe.recv() if pipe.poll(PATIENCE) else f"No answer in {PATIENCE} s."
        if isinstance(reply, str):
            raise RuntimeError(reply)
        return reply

    try:
        answer()
        yield lambda: pipe.send(True) or answer()
    finally:
        with contextlib.suppress(OSError):
            pipe.send(False)
        process.join(30)
        process.kill()


def run_race(race):
    """The median seconds of ours, the peer and the floor, after one round to warm up."""
    with contextlib.ExitStack() as stack:
        turns = [stack.enter_context(_worker(one)) for one in (race.ours, race.peer, race.floor) if one]
        rounds = [[turn() for turn in turns] for _ in range(race.rounds + 1)][1:]
    return [*map(statistics.median, zip(*rounds, strict=True)), None][:3]


def run_figure(figure):
    with _worker(figure.measure, is_figure=True) as measure:
        return measure()
