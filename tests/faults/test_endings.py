"""Faults that end a document, each against every operation in flight."""

import contextlib
import gc
import time
import weakref
from unittest import mock

import pytest

import browser_magic as bm
from browser_magic.hub import pages
from browser_magic.waiting import Deadline
from tests.faults.scene import FirefoxScene, Scene, with_firefox
from tests.faults.work import ECHO, WAIT, Work, background
from tests.support import UNIT, eventually
from tests.support.dialin import Dialler

#: One second is promised. The rest is for a machine that is running other tests.
PROMPTLY = 3 * UNIT


def end(scene, work, fault, reason, may_finish=("download",)):
    """Every call raises `Closed` with `reason` in time, unless it `may_finish` and is right.

    `fault` returns once it has happened.
    """
    closing = background(lambda: sum(1 for _ in work.bridge))
    fault()
    began = time.monotonic()
    scene.line.rate = None
    for name, call in work.calls.items():
        error = call.exception(WAIT)
        if name == "ask" and work.bridge.error:
            assert error is work.bridge.error
        elif error or name not in may_finish:
            assert (name, type(error), getattr(error, "reason", None)) == (name, bm.Closed, reason)
            assert call.ended - began < PROMPTLY, name
        else:
            assert work.is_right(name)
    # Messages that waited behind the download may be lost with the page, and then the bridge says so.
    if error := closing.exception(WAIT):
        assert work.tab.name
        assert f"may have been cut off: {reason}" in str(error)
    assert closing.ended - began < PROMPTLY
    assert work.bridge.reason == reason
    assert work.calls["fetch"].exception().partial == [1]
    work.check_history()
    with pytest.raises(bm.Closed, match=reason):
        work.bridge.send(1)
    if work.watch and reason != "navigated":
        assert eventually(lambda: work.watch.reason) == reason


def check_refused(tab, over_cdp=None):
    refusal = pytest.raises(bm.Closed, match="no longer dialled in" if tab.name else over_cdp)
    with mock.patch.object(pages, "CALL_GRACE_SECONDS", 0.1), refusal:
        tab.eval("1")


@with_firefox
def test_navigation_and_the_back_forward_cache(scene):
    work = Work(tab := scene.tab())

    def navigate():
        scene.leave("location.href = '/elsewhere'")
        eventually(lambda: scene.site.seen("/arrived"))

    # An upload goes to the next page, since its cell had not begun, and a download is handed over on leaving.
    end(scene, work, navigate, "navigated", ["upload", "download"])
    assert tab.name or work.is_right("upload")
    assert tab.eval("location.pathname") == "/elsewhere"
    scene.release()
    if work.watch:
        tab.fetch("/items?page=3")
        eventually(lambda: work.watch.messages[-1].url.endswith("page=3"))

    scene.leave("history.back()")
    eventually(lambda: scene.window.url == scene.url)
    if scene.chrome:  # Firefox loads it anew.
        assert eventually(lambda: scene.window.eval("restored")) is True
    assert scene.is_still()
    with tab.bridge(ECHO) as bridge:
        assert (tab.eval("location.pathname"), bridge.ask(1, WAIT)) == ("/", 1)


@with_firefox
def test_a_closed_tab(scene):
    work = Work(tab := scene.tab())
    end(scene, work, scene.close_tab, "tab closed")
    check_refused(tab, "tab closed")


def test_a_crashed_tab(scene):
    work = Work(tab := scene.tab())

    def crash():
        with pytest.raises(bm.Closed, match="tab crashed"):
            scene.window.cdp.Page.crash()

    end(scene, work, crash, "tab crashed")
    check_refused(tab, r"tab crashed.*goto")
    with pytest.raises(bm.Closed, match="tab crashed"):
        scene.window.cdp.Runtime.evaluate(expression="1")
    (scene.window if tab.name else tab).goto(scene.url)
    assert scene.window.cdp.Runtime.evaluate(expression="1")["result"]["value"] == 1
    assert eventually(lambda: tab.name in [each.name for each in scene.user.tabs()])
    assert tab.eval("pulses") == 0


def test_a_killed_browser(own_chrome, hub):
    with Scene(own_chrome, hub) as scene:
        work = Work(tab := scene.tab())
        end(scene, work, own_chrome.kill, "browser disconnected")
        check_refused(tab, "Connect again")


def test_a_crashed_tab_and_then_a_killed_browser_in_firefox(home, dead_endpoint):
    with contextlib.closing(Dialler("firefox", home, None, dead_endpoint)) as dialler:
        firefox = dialler.firefox

        def crash():
            for process in firefox.page_processes() - others:
                process.kill()

        others = firefox.page_processes()
        for fault, reason in [(crash, "tab crashed"), (firefox.kill, "browser disconnected")]:
            with FirefoxScene(dialler) as scene:
                work = Work(tab := scene.tab())
                end(scene, work, fault, reason)
                check_refused(tab)


@with_firefox
def test_a_dropped_socket(scene):
    work = Work(scene.tab())
    end(scene, work, scene.line.drop, "browser disconnected", may_finish=())
    with scene.tab().bridge(ECHO) as bridge:
        assert bridge.ask(1, WAIT) == 1


def test_every_way_of_leaving_is_a_navigation_to_a_restarting_bridge(scene):
    bridge = scene.tab().bridge(f"send(location.pathname); {ECHO}", restart=True)
    ways = [
        lambda: scene.window.goto(f"{scene.site.other_url}/elsewhere"),
        lambda: scene.window.cdp.Page.reload(),
        lambda: scene.hide() or scene.window.goto(scene.url),
        lambda: scene.peek("location.replace('/elsewhere')"),
    ]
    for number, leave in enumerate(ways, 1):
        bridge.wait(number, WAIT)
        # This keeps the page out of the back/forward cache.
        scene.peek("void navigator.locks.request('held', () => new Promise(() => {}))")
        leave()
    bridge.wait(5, WAIT)
    assert bridge.messages == ["/", "/elsewhere", "/elsewhere", "/", "/elsewhere"]


def test_a_loop_that_opens_and_closes_tabs_keeps_none_of_them(browser, site):
    closed = []
    for _ in range(3):
        tab = browser.open(site.url)
        tab.bridge(ECHO)
        tab.close()
        closed.append(weakref.ref(tab))
    eventually(lambda: gc.collect() is not None and not any(each() for each in closed[:-1]))


def test_goto_revives_a_tab_that_crashed_before_we_came(chrome):
    with Scene(chrome) as scene:
        with pytest.raises(bm.Closed):
            scene.session.call("Page.crash", Deadline(WAIT))
        tab = scene.tab()
        with pytest.raises(bm.TabError, match="Cannot go to"):
            tab.goto("http://[")
        with pytest.raises(bm.TabError, match=r"crashed earlier.*goto"):
            tab.eval("1", timeout=WAIT)
        other = scene.tab()
        other.goto(scene.url)
        assert (other.eval("1"), eventually(lambda: scene.window.eval("2"))) == (1, 2)


def test_a_goto_that_times_out_leaves_the_old_page_usable(chrome):
    with Scene(chrome) as scene:
        tab = scene.tab()
        with pytest.raises(bm.Timeout):
            tab.goto(f"{scene.url}gate", timeout=0.5)
        assert tab.eval("location.pathname", timeout=WAIT) == "/"
