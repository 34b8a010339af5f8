"""What a page says after Chrome has moved our session on to the next one."""

import pytest

import browser_magic as bm
from browser_magic.backends.cdp import catcher, link
from browser_magic.waiting import Deadline
from tests.support import UNIT, Response, eventually

WAIT = 20 * UNIT
TICKER = """
let count = 0
const {port1, port2} = new MessageChannel()
port1.onmessage = () => { send(count++); if (!magic.signal.aborted) port2.postMessage(0) }
port2.postMessage(0)
try { for await (const m of messages); } finally { port1.close(); send({count}) }"""
LAST = "try { await new Promise(() => {}) } finally { send(%s); send('last') }"


@pytest.fixture(autouse=True)
def _allow_for_a_crowded_machine(monkeypatch):
    for module, name in [
        (catcher, "_PATIENT_SECONDS"),
        (catcher, "_HASTY_SECONDS"),
        (link, "_CATCHER_WAIT_SECONDS"),
    ]:
        monkeypatch.setattr(module, name, WAIT)


def hidden_pages(browser, site):
    targets = browser._cdp.call("Target.getTargets")["targetInfos"]
    return [info["type"] for info in targets if info["url"].startswith(f"blob:{site.url}")]


@pytest.mark.parametrize("way", ["reload", "same site", "other site", "close"])
def test_every_message_arrives_up_to_the_last(tab, site, way):
    bridge = tab.bridge(TICKER)
    closing = tab.bridge("addEventListener('pagehide', () => send('gone')); for await (const m of messages);")
    ending = tab.bridge(LAST % "'finally'")
    bridge.wait(100, WAIT)
    {
        "reload": lambda: tab.cdp.Page.reload(),
        "same site": lambda: tab.goto(f"{site.url}?next"),
        "other site": lambda: tab.goto(site.other_url),
        "close": tab.close,
    }[way]()
    *ticks, last = bridge
    assert ticks == list(range(last["count"]))
    assert (list(closing), list(ending)) == (["gone"], ["finally", "last"])
    assert {(each.reason, each.notes.count) for each in (bridge, closing, ending)} == {
        ("tab closed" if way == "close" else "navigated", 0)
    }


def test_large_last_words_arrive_whole(tab, site):
    bridge = tab.bridge(LAST % "new Uint8Array(12e6).fill(7).buffer")
    tab.goto(f"{site.url}?next")
    assert list(bridge) == [b"\7" * 12_000_000, "last"]


def test_a_restarting_bridge_has_each_page_whole_before_the_next(tab, site):
    script = "send(location.search); try { for (;;) await fetch('/') } finally { send('last') }"
    bridge = tab.bridge(script, restart=True)
    for page in range(4):
        bridge.wait(2 * page + 1, WAIT)
        tab.goto(f"{site.url}?{page}")
    bridge.wait(9, WAIT)
    assert bridge.messages == ["", "last", "?0", "last", "?1", "last", "?2", "last", "?3"]


def test_it_works_under_a_strict_policy_and_in_a_frame(tab, site):
    policy = {"Content-Security-Policy": "default-src 'none'; frame-src 'self'", "Cache-Control": "no-store"}
    site.add("/inner", Response("<p>inner", headers=policy))
    tab.goto(site.add("/outer", Response("<iframe src=/inner></iframe>", headers=policy)))
    bridges = [place.bridge(LAST % "1") for place in (tab, tab.frame("inner"))]
    tab.goto(site.other_url)
    assert [list(bridge) for bridge in bridges] == [[1, "last"]] * 2


@pytest.mark.parametrize("names", ["let URL, BroadcastChannel", "var URL = '/one'"])
def test_it_works_where_the_page_has_taken_names(tab, site, names):
    tab.goto(site.add("/taken", f"<script>{names}</script>"))
    bridge = tab.bridge(LAST % "1")
    tab.goto(site.other_url)
    assert list(bridge) == [1, "last"]


def test_a_page_cannot_have_another_address_opened(tab, site):
    tab.goto(site.add("/lying", f"<script>URL.createObjectURL = () => '{site.other_url}/private'</script>"))
    with tab.bridge("for await (const m of messages) send(m)") as bridge:
        assert (bridge.ask(1, WAIT), site.seen("/private")) == (1, [])


def test_tabs_share_a_page_that_nobody_sees_and_that_ends_with_the_connection(browser, chrome, site):
    with bm.connect(chrome.endpoint) as own:
        tabs = [own.open(site.url), own.open(site.url)]
        tabs[0].eval("1")
        assert hidden_pages(browser, site) == []
        listed = {tab.id for tab in own.tabs()}
        for tab in tabs:
            tab.bridge(LAST % "1")
        assert hidden_pages(browser, site) == ["other"]
        assert {tab.id for tab in own.tabs()} == listed
        for tab in tabs:
            tab.close()
    eventually(lambda: not hidden_pages(browser, site))


def test_one_that_is_no_longer_needed_makes_way(browser, tab, site):
    first = tab.bridge(LAST % "1")
    tab.goto(site.other_url)
    assert first.closed
    assert list(first) == [1, "last"]
    tab.bridge(LAST % "1")
    eventually(lambda: not hidden_pages(browser, site))


def test_without_one_the_bridge_says_that_its_end_is_uncertain(tab, site, monkeypatch):
    monkeypatch.setattr(catcher, "_FIRST_VERSION", 10_000)
    bridge = tab.bridge(LAST % "1")
    tab.goto(site.other_url)
    assert (list(bridge), bridge.reason) == ([], "navigated")
    assert "may be missing" in bridge.notes.tail(1)[0][2].text


def test_the_page_lets_go_of_what_python_has_heard(tab):
    def heap():
        session = tab.target.documents().session
        session.call("HeapProfiler.collectGarbage", Deadline(WAIT))
        return session.call("Runtime.getHeapUsage", Deadline(WAIT))["usedSize"]

    bridge = tab.bridge("for await (const m of messages) send(m.repeat(10_000))", keep=1)
    before = heap()
    for _ in range(500):
        bridge.ask("text", WAIT)
    assert heap() - before < 4_000_000
