"""The faults, each of which leaves its tab full of live bridges again."""

import contextlib
import ctypes
import os

import browser_magic as bm
from tests.support import eventually

from .load import WAIT, LoadedTab, Ticker


def spinning_cell(loaded, _):
    try:
        loaded.tab.eval("for (;;);", timeout=0.3)
    except bm.Timeout:
        loaded.ledger.expect("An eval after a spin", loaded.tab.eval("1", timeout=WAIT), 1)


def busy_page(loaded, _):
    loaded.tab.cdp.Runtime.evaluate(expression="for (const end = Date.now() + 300; Date.now() < end; );")
    loaded.tab.cdp.stop()  # Or its thread would be counted.


def dialog(loaded, _):
    cdp, opened = loaded.tab.cdp, []
    cdp.Page.javascriptDialogOpening = lambda **event: opened.append(event)
    cdp.Page.enable()
    loaded.tab.eval("window.setTimeout(() => alert('Hello'), 50)")
    eventually(lambda: opened)
    with contextlib.suppress(bm.Timeout):
        loaded.tab.eval("window.late = true", timeout=0.3)
    cdp.Page.handleJavaScriptDialog(accept=True)
    cdp.stop()
    loaded.ledger.expect("A cell that was given up", loaded.tab.eval("typeof late"), "undefined")


def large_transfer(loaded, _):
    data = os.urandom(4_000_000)
    echo = loaded.tab.eval(
        "try { data.slice().buffer } finally { data = null }", {"data": data}, timeout=WAIT
    )
    loaded.ledger.expect("A large value is whole", echo == data, True)


def held_gil(_, __):
    ctypes.PyDLL(None).sleep(1)


def replaced_bridge(loaded, _):
    loaded.tickers.pop().finish("stopped")
    loaded.tickers.append(Ticker(loaded.tab, loaded.ledger))


def navigation(loaded, _):
    eventually(lambda: all(ticker.pages for ticker in loaded.tickers), WAIT)
    pages = {ticker: ticker.pages for ticker in loaded.tickers}
    loaded.tab.goto(loaded.url)
    loaded.use()
    eventually(lambda: all(ticker.pages > before for ticker, before in pages.items()), WAIT)


def crash(loaded, _):
    with contextlib.suppress(bm.Closed):
        loaded.tab.cdp.Page.crash()
    loaded.finish("tab crashed")
    loaded.tab.cdp.stop()
    loaded.tab.goto(loaded.url)
    loaded.start()


def closed_tab(loaded, rough):
    loaded.tab.close()
    loaded.finish("tab closed")
    loaded.tab = rough.browser.open(loaded.url)
    loaded.start()


def dropped_socket(_, rough):
    rough.browser._cdp.connection._transport.close()
    eventually(lambda: rough.browser.closed)
    rough.browser.close()
    rough.browser = bm.connect(rough.endpoint)
    for loaded in rough.tabs:
        loaded.finish("browser disconnected")
        loaded.tab = rough.browser.find(loaded.tab.id)
        loaded.start()


PASSING = [spinning_cell, busy_page, dialog, large_transfer, held_gil, replaced_bridge]
ENDING = [navigation, crash, closed_tab, dropped_socket]


class Group:
    """Tabs on one connection."""

    def __init__(self, endpoint, urls, ledger):
        self.endpoint = endpoint
        self.browser = bm.connect(endpoint)
        self.tabs = [LoadedTab(self.browser, url, ledger) for url in urls]
