"""One tab and one site for each module: loading a page again is much cheaper than opening a tab."""

import pytest

import browser_magic as bm
from tests.support import Site


@pytest.fixture(scope="module")
def _shared(chrome):
    with Site() as site, bm.connect(chrome.endpoint) as browser:
        tab = browser.open(site.url)
        yield site, tab
        tab.close()


@pytest.fixture
def site(_shared):
    _shared[0].requests.clear()
    return _shared[0]


@pytest.fixture
def tab(_shared, site):
    """Cookies are shared between ports, so those of whatever this worker ran before are cleared."""
    _shared[1].cdp.Network.clearBrowserCookies()
    _shared[1].goto(site.url)
    return _shared[1]


@pytest.fixture
def show(tab, site):
    """Load a page of this HTML in the tab."""

    def load(html):
        tab.goto(site.add("/page", f"<!doctype html><title>Page</title><body>{html}"))
        return tab

    return load
