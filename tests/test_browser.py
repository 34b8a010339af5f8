import threading

import pytest

import browser_magic as bm
from browser_magic import settings
from browser_magic.waiting import Deadline
from tests.support import UNIT, Response, eventually


def test_choosing_a_tab(own_chrome, site):
    with bm.connect(own_chrome.endpoint) as browser:
        (blank,) = browser.tabs()
        blank.goto(site.add("/lab", "<title>portal.ipynb - JupyterLab</title>"))
        orders = browser.open(site.add("/orders", "<title>Portal orders</title>") + "?token=secret")
    with bm.connect(own_chrome.endpoint) as browser:
        assert browser.find().id == browser.find("PORTAL").id == browser.find(orders.id).id == orders.id
        assert browser.current is None
        users = browser.open(site.add("/users", "<title>Portal users</title>"))
        assert browser.find() is users
        for selector, problem in [("portal", "2 tabs match"), ("absent", "No tab matches"), (7, "no tab 7")]:
            with pytest.raises(bm.TabError, match=problem) as caught:
                browser.tab(selector)
            assert "/orders" in str(caught.value)
            assert "secret" not in str(caught.value)


def test_a_number_never_slides_to_another_tab(own_chrome, site):
    with bm.connect(own_chrome.endpoint) as browser:
        first, second = browser.open(site.url), browser.open(site.url)
        assert browser.tabs()[1:] == [first, second]
        first.close()
        assert browser.find("2") is second
        with pytest.raises(bm.TabError, match="no tab 1"):
            browser.find("1")


def test_code_does_not_slip_to_another_tab_when_the_user_closes_the_current_one(own_chrome, site):
    with bm.connect(own_chrome.endpoint) as browser, bm.connect(own_chrome.endpoint) as user:
        user.tab(browser.open(site.url).id).close()
        with pytest.raises(bm.TabError, match="has been closed"):
            browser.find()
        browser.open(site.url).close()
        assert browser.find().url == "about:blank"


def test_wait_lasts_through_a_sign_in_page(browser, tab, site):
    home = site.add("/home", "<body><script>setTimeout(() => document.body.id = 'app', 50)</script>")
    tab.goto(site.add("/login", f"<script>setTimeout(() => location = '{home}', 50)</script>"), wait="#app")
    assert tab.url == home
    with pytest.raises(bm.Timeout, match=r"landed on .*/stuck") as caught:
        tab.goto(site.add("/stuck", "<p>Sign in") + "?code=secret", wait="#app", timeout=3 * UNIT)
    assert "secret" not in str(caught.value)


def test_goto_says_why_there_is_no_page(tab, site, dead_endpoint):
    attachment = site.add("/file", Response("a,b", 200, {"Content-Disposition": "attachment"}))
    tab.cdp.Page.setDownloadBehavior(behavior="deny")
    for url, cause in [(attachment, "is a download"), (dead_endpoint, "CONNECTION_REFUSED")]:
        with pytest.raises(bm.TabError, match=cause):
            tab.goto(url)
    tab.goto(site.url)
    tab.goto(site.url + "#same-document")
    assert tab.eval("location.hash") == "#same-document"


def test_frames_on_this_site_on_another_and_nested(tab, site):
    site.add("/inner", "<p>inner")
    site.add("/outer", f"<iframe src='{site.third_url.rstrip('/')}/inner'></iframe>")
    site.add("/near", "<p>near")
    outer = f"{site.other_url.rstrip('/')}/outer"
    frames = f"<iframe name=near src=/near></iframe><iframe id=far src='{outer}'></iframe>"
    tab.goto(site.add("/framed", frames))
    inner = tab.frame("/inner")
    assert inner.eval("location.href") == inner.url == f"{site.third_url.rstrip('/')}/inner"
    assert tab.frame("near").eval("document.body.innerText") == "near"
    assert len(inner.eval("'x'.repeat(1e6)")) == 10**6
    with pytest.raises(bm.TabError, match="3 frames match"):
        tab.frame("http")
    bridge = inner.bridge("for await (const m of messages);")
    with pytest.raises(bm.TabError, match="removed"):
        inner.eval("await remove(); await magic.sleep(1e5)", {"remove": lambda: tab.eval("far.remove()")})
    eventually(lambda: bridge.closed)
    with pytest.raises(bm.TabError, match="removed"):
        inner.eval("1")


def test_looking_for_a_frame_gives_up_on_a_page_that_is_held(tab, monkeypatch):
    monkeypatch.setattr("browser_magic.tab._LOAD_SECONDS", 0.2)
    tab.eval("setTimeout(() => alert())")
    eventually(tab.target.documents().obstacle)
    with pytest.raises(bm.Timeout, match="dialog"):
        tab.frame("side")


def test_cells_run_under_the_strictest_policy(tab, site):
    policy = {
        "Content-Security-Policy": "default-src 'none'; require-trusted-types-for 'script'",
        "Content-Type": "text/html",
    }
    tab.goto(site.add("/strict", Response("<p>strict", 200, policy)))
    assert tab.eval("await magic.sleep(1); const n = 1; [n, 'x'.repeat(3e5).length]") == [1, 300_000]


def test_built_ins_patched_before_we_came_change_nothing(tab, site):
    patch = "JSON.stringify = JSON.parse = () => 'x'; window.Date = class {}; window.Promise = class {}"
    patch += "; function Map() {} function Set() {} var performance = 'good'"
    tab.goto(site.add("/patched", f"<script>{patch}</script>"))
    assert tab.eval("await magic.sleep(1); [v instanceof Array, v]", {"v": [{"a": "b"}]}) == [
        True,
        [{"a": "b"}],
    ]
    assert tab.eval("magic.fetch(url)", {"url": site.add("/data", {"n": [1]})}, timeout=30) == {"n": [1]}


def test_a_shared_folder_is_not_taken_as_home(tmp_path, monkeypatch):
    tmp_path.chmod(0o1777)
    monkeypatch.setenv("BROWSER_MAGIC_HOME", str(tmp_path))
    with pytest.raises(bm.ConnectError, match="shared"):
        settings.home()
    assert tmp_path.stat().st_mode & 0o777 == 0o777


def test_dates_are_in_the_pages_zone(tab):
    tab.cdp.Emulation.setTimezoneOverride(timezoneId="Pacific/Auckland")
    moment = tab.eval("new Date('2020-01-31T20:00Z')")
    assert (moment.month, moment.hour, str(moment.tzinfo)) == (2, 9, "Pacific/Auckland")
    assert tab.df("Array.from({length: 300}, () => new Date('2020-01-31T20:00Z'))")["value"][0].month == 2
    assert tab.eval("d.getHours()", {"d": moment.replace(tzinfo=None)}) == 9


def test_raw_cdp_does_not_disturb_ours(tab):
    heard = []
    tab.cdp.Runtime.consoleAPICalled = lambda **event: heard.append(event["args"][0]["value"])
    tab.cdp.Runtime.enable()
    with tab.bridge("for await (const m of messages) send(m)") as bridge:
        tab.eval("window.console.log('raw')")
        eventually(lambda: heard == ["raw"])
        tab.cdp.Runtime.disable()
        assert bridge.ask(1, 30) == 1
    assert not hasattr(tab.cdp, "_repr_html_")


def test_a_lone_surrogate_in_the_title(tab):
    tab.eval("document.title = 'x\\ud83d'")
    eventually(lambda: tab.title == "x\ufffd")


def test_detach_leaves_the_page_and_python_as_they_were(chrome, tab, capfd):
    tab.eval("window.ticks = 0")
    threads = set(threading.enumerate())
    for _ in range(2):
        with bm.connect(chrome.endpoint) as guest:
            bridge = guest.tab(tab.id).bridge(
                "try { for await (const m of messages); } finally { send('bye') }"
            )
            guest.tab(tab.id).eval("setInterval(() => window.ticks++, 1)")
        assert (bridge.messages, bridge.reason) == (["bye"], "stopped")
    assert tab.eval("const before = ticks; await magic.sleep(50); ticks - before") == 0
    eventually(lambda: set(threading.enumerate()) <= threads)
    assert capfd.readouterr() == ("", "")


def test_a_late_packet_on_a_closed_link_does_not_end_the_document(tab):
    tab.eval("1")
    link = tab.runtime(Deadline()).link
    tab.detach()
    assert isinstance(link.send('["beat",0,0,[]]\t').exception(30), bm.Closed)
    assert tab.eval("2", timeout=10) == 2
