"""Dialled-in tabs in a `Browser`."""

import pytest

import browser_magic as bm
from browser_magic.backends.cdp import launch
from browser_magic.hub import pages
from tests.support import eventually

pytestmark = pytest.mark.parametrize("dialler", ["chromium"], indirect=True)


def test_they_are_listed_beside_the_browsers_and_chosen_by_name(dialler, chrome, site):
    with dialler.window(site.add("/", dialler.html("0", full=True))), bm.connect(chrome.endpoint) as browser:
        dialler.tab("0")
        assert {tab.name for tab in browser.tabs()} == {None, "0"}
        assert browser.tab("0").name == "0"
        assert browser.tab(0).name is None
        with pytest.raises(bm.TabError, match="0: Test page"):
            browser.tab("no such tab")


def test_they_are_enough_to_connect_and_open_then_finds_a_browser(dialler, chrome, site, monkeypatch):
    monkeypatch.delenv("BROWSER_MAGIC_ENDPOINT")
    monkeypatch.setattr(launch, "launch", lambda: pytest.fail("A browser was launched."))
    monkeypatch.setattr("browser_magic.browser._open", {})
    with dialler.page(site, full=True) as page, bm.connect() as browser:
        assert "dialled in" in browser.how
        tab = browser.tab()
        assert (tab.name, tab.eval("6 * 7")) == (page.name, 42)
        bridge = tab.bridge("for await (const m of messages);")
        monkeypatch.setenv("BROWSER_MAGIC_ENDPOINT", chrome.endpoint)
        browser.open(site.add("/plain", "")).close()
        assert "Attached" in browser.how
    assert bridge.reason == "stopped"
    for use in (browser.tabs, lambda: tab.eval("1")):
        with pytest.raises(bm.Closed):
            use()


def test_cells_do_not_move_to_another_tab_while_the_current_one_is_away(dialler, site, monkeypatch):
    monkeypatch.setattr(pages, "CALL_GRACE_SECONDS", 0.1)
    with dialler.page(site, full=True), bm.connect() as browser:
        with dialler.page(site, full=True) as away:
            browser.tab(away.name)
        eventually(lambda: len(browser.tabs()) == 1)
        with pytest.raises(bm.Closed, match="no longer dialled in"):
            browser.tab().eval("1")


def test_a_home_that_cannot_be_made_means_no_hub(dialler, chrome, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("BROWSER_MAGIC_HOME", str(tmp_path / "file/home"))
    with bm.connect(chrome.endpoint) as browser:
        assert {tab.name for tab in browser.tabs()} == {None}
