"""Pages that dial in, in Chromium or in Firefox."""

import contextlib
import functools
import http.client
import itertools
import json
import os
from unittest import mock
from urllib.parse import quote

import pytest

import browser_magic as bm
from browser_magic.backends.dialin.target import DialledIn
from browser_magic.frame import Preferences
from browser_magic.hub.snippet import page_token

from .firefox import Firefox
from .site import BLANK_PAGE, Site
from .waits import eventually

_numbers = itertools.count(1)


def dialling_page(hub, name, **options):
    """HTML that connects as an app would, on every load. Its `dial` is what `connectAs` returned."""
    arguments = json.dumps([name, {"token": page_token(name), **options}])[1:-1]
    return (
        f'{BLANK_PAGE}<script src="{hub.url}/connect.js"></script>'
        f"<script>var dial = browserMagic.connectAs({arguments})</script>"
    )


class Dialler:
    """A hub in `home`, and a browser whose first page opens the others."""

    def __init__(self, kind, home, chrome, dead_endpoint):
        self.kind = kind
        self.home = home
        self._chrome = chrome
        with contextlib.ExitStack() as stack, self._at_home():
            self.hub = stack.enter_context(bm.Hub(0))
            self._dialled = DialledIn()
            if kind == "firefox":
                url = stack.enter_context(Site()).add("/", dialling_page(self.hub, "opener", full=True))
                self.firefox = stack.enter_context(Firefox(url, dead_endpoint))
                self.opener = self.tab("opener")
                stack.callback(self.opener.detach)
            self.close = stack.pop_all().close

    def _at_home(self):
        return mock.patch.dict(os.environ, BROWSER_MAGIC_HOME=str(self.home))

    def names(self):
        return [tab.name for tab in self._dialled.tabs()]

    def tab(self, name):
        target = eventually(lambda: next((tab for tab in self._dialled.tabs() if tab.name == name), None), 60)
        return bm.Tab(target, Preferences())

    def _ask_chrome(self, path):
        """Over HTTP, so that no debugger is ever attached to the page."""
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self._chrome.port)) as connection:
            connection.request("PUT", path)
            return connection.getresponse().read()

    @contextlib.contextmanager
    def window(self, url):
        """Open `url`, and give a function that closes it."""
        if self.kind == "firefox":
            number = next(_numbers)
            self.opener.eval(f"const w{number} = open(url); 0", {"url": url})
            close = functools.partial(self.opener.eval, f"w{number}.close()")
        else:
            target = json.loads(self._ask_chrome(f"/json/new?{quote(url, safe='')}"))["id"]
            close = functools.partial(self._ask_chrome, f"/json/close/{target}")
        try:
            yield close
        finally:
            close()

    def html(self, name, **options):
        with self._at_home():
            return dialling_page(self.hub, name, **options)

    @contextlib.contextmanager
    def page(self, site, extra="", **options):
        """A new tab that has dialled in from the site's `/`, which ends with the HTML `extra`."""
        name = f"page-{next(_numbers)}"
        site.add("/", self.html(name, **options) + extra)
        with self.window(site.url + "/"):
            tab = self.tab(name)
            try:
                yield tab
            finally:
                tab.detach()


@pytest.fixture(scope="session")
def diallers(tmp_path_factory, chrome, dead_endpoint):
    """Gives the shared `Dialler` for "chromium" or "firefox", started on first use."""
    with contextlib.ExitStack() as stack:

        @functools.cache
        def of(kind):
            started = Dialler(kind, tmp_path_factory.mktemp("hub"), chrome, dead_endpoint)
            stack.callback(started.close)
            return started

        yield of


@pytest.fixture(params=["chromium", "firefox"])
def dialler(request, diallers, monkeypatch):
    """Each shared `Dialler`, with its hub as this test's."""
    shared = diallers(request.param)
    monkeypatch.setenv("BROWSER_MAGIC_HOME", str(shared.home))
    return shared
