"""A page, a slow line to it, and a second connection through which a test does things to the page."""

import contextlib
import itertools
import json
import os
import subprocess
import sys
import threading
from pathlib import Path
from unittest import mock

import pytest

import browser_magic as bm
from browser_magic.backends.dialin.target import DialledIn
from browser_magic.backends.hub_client import HubAddress
from browser_magic.hub import pages
from browser_magic.waiting import Deadline
from tests.faults.work import WAIT, reach
from tests.support import UNIT, Response, Site, eventually
from tests.support.dialin import dialling_page
from tests.support.proxy import Proxy
from tests.support.site import BLANK_PAGE

with_firefox = pytest.mark.parametrize("backend", ["cdp", "dial-in", "firefox"])
SLOW = 1_500_000 / UNIT

_COUNTERS = "<script>var pulses = 0, restored; onpageshow = (event) => restored = event.persisted</script>"
_numbers = itertools.count(1)


class Scene(contextlib.ExitStack):
    """With a `hub`, the page dials in. Requests for `/gate` and the later `/items` wait until `release`."""

    def __init__(self, chrome, hub=None, *, keep_awake=True, headers=None):
        super().__init__()
        self.chrome = chrome
        self.site = self.enter_context(Site())
        self._gate, self._waiting = threading.Event(), []
        self.callback(self._gate.set)
        name = f"scene-{next(_numbers)}"
        page = dialling_page(hub, name, full=True) if hub else BLANK_PAGE
        self.site.add("/", Response(page + _COUNTERS, headers=headers or {}))
        self.site.add("/elsewhere", f"{page}{_COUNTERS}<script>navigator.sendBeacon('/arrived')</script>")
        self.site.add("/gate", lambda _: self._hold() or {})
        self.site.add("/waiting", lambda _: len(self._waiting))
        self.site.add("/items", self._items)

        # A site of its own gives it a process of its own, to crash or to hold up.
        self.url = f"http://{name}.localhost:{self.site.port}/"
        self._open(name)

        self.line = self.enter_context(Proxy(hub.port if hub else chrome.port))
        self.line.rate = SLOW
        if hub:
            eventually(lambda: name in [tab.name for tab in DialledIn().tabs()])
            self.address = ["dial-in", f"http://127.0.0.1:{self.line.port}", HubAddress.read().token, name]
        else:
            url = chrome.ws_url.replace(f":{chrome.port}/", f":{self.line.port}/")
            self.address = ["cdp", url, self.window.id, keep_awake]

    def _open(self, name):
        self.user = self.enter_context(bm.connect(self.chrome.endpoint, keep_awake=False))
        self.window = self.user.open(self.url)
        self.callback(self.window.close)
        self.session = self.window.target.new_session()

    def tab(self):
        """The page, over a new connection through the line."""
        tab = reach(self.address)
        self.callback(tab.detach)
        return tab

    def child(self):
        """Another Python, in which `tab` is the page."""
        child = self.enter_context(Child())
        child.run(f"from tests.faults.work import *; tab = reach({self.address!r})")
        return child

    def release(self):
        self.line.rate = None
        self._gate.set()

    def peek(self, expression):
        """Evaluate with no runtime of ours."""
        options = {"expression": expression, "returnByValue": True, "awaitPromise": True}
        return self.session.call("Runtime.evaluate", Deadline(WAIT), **options)["result"].get("value")

    def leave(self, statement):
        self.peek(statement)

    def is_still(self):
        """Whether none of the work's timers is left."""
        return self.peek(
            "(seen => new Promise(done => setTimeout(() => done(pulses === seen), 100)))(pulses)"
        )

    def hide(self):
        self.callback(self.user.open("about:blank").close)

    def close_tab(self):
        self.window.close()

    def _hold(self):
        self._waiting.append(None)
        self._gate.wait()

    def _items(self, request):
        page = int(request.query["page"])
        if page > 1:
            self._hold()
        return {"items": [page] if page < 3 else []}


class FirefoxScene(Scene):
    """There is no debugging port, so the test acts through a link of its own."""

    def __init__(self, dialler):
        self._dialler = dialler
        super().__init__(None, dialler.hub)

    def _open(self, name):
        # A page that has an opener is kept out of the back/forward cache.
        self._dialler.opener.eval("void open(url, '', 'noopener')", {"url": self.url})
        self.window = self._dialler.tab(name)
        self.callback(self.window.detach)
        self.callback(self.close_tab)

    def peek(self, expression):
        return self.window.eval(expression, timeout=WAIT)

    def leave(self, statement):
        with contextlib.suppress(bm.Closed):  # The link may end before the answer is out.
            self.peek(statement)

    def hide(self):
        self.enter_context(self._dialler.window("about:blank"))

    def close_tab(self):
        if self.window.name in self._dialler.names():
            with mock.patch.object(pages, "CALL_GRACE_SECONDS", 0.1):  # It may have gone just now.
                self.leave("close()")


_CHILD = """
import json, sys, traceback
names = {}
for line in sys.stdin:
    try:
        exec(json.loads(line), names)
        print(json.dumps([names.pop("answer", None), ""]), flush=True)
    except BaseException:
        print(json.dumps([None, traceback.format_exc()]), flush=True)
"""


class Child:
    """A Python process that runs code for the test, and may be stopped or killed."""

    def __init__(self):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.process = subprocess.Popen(
            [sys.executable, "-c", _CHILD], cwd=Path(__file__).parents[2], start_new_session=True, **pipes
        )

    def start(self, code):
        print(json.dumps(code), file=self.process.stdin, flush=True)

    def finish(self):
        """What the code left in `answer`."""
        answer, failure = json.loads(self.process.stdout.readline())
        assert not failure, failure
        return answer

    def run(self, code):
        self.start(code)
        return self.finish()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, 9)  # Its forks too.
        self.process.__exit__(*exception)
