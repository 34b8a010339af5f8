"""What is particular to dial-in. The contract suite has the rest."""

import contextlib
import signal
import subprocess
import sys
import time

import numpy as np
import pytest

import browser_magic as bm
from browser_magic.backends.dialin.frames import PIECE_BYTES
from browser_magic.hub import pages
from tests.support import UNIT, Response, eventually

WAIT = 20 * UNIT
IDLE = "for await (const m of messages);"


@pytest.fixture
def page(dialler, site):
    with dialler.page(site, full=True) as tab:
        yield tab


def test_values_cross_on_both_sides_of_the_piece_size(page):
    for size in (*range(PIECE_BYTES - 200, PIECE_BYTES + 50, 24), 5 * PIECE_BYTES):
        data = np.random.default_rng(size).bytes(size)
        assert page.eval("[data.slice().buffer, new Blob([data])]", {"data": data}) == [data, data]
    assert page.eval(f"'{'é' * PIECE_BYTES}'.length") == PIECE_BYTES


def test_a_module_can_be_imported(page, site):
    site.add("/m.js", Response("export default 7", headers={"Content-Type": "text/javascript"}))
    assert page.eval("(await import('/m.js')).default") == 7


def test_the_tools_work_and_the_rest_names_the_way_that_does(page, site):
    site.add("/api", {"id": 2**63 + 1})
    page.eval("document.body.innerHTML = '<p style=\"color: red\">hi</p>'; document.title = 'Now'")
    assert page.fetch("/api") == {"id": 2**63 + 1}
    assert page.html("p") == '<p style="color: red">hi</p>'
    assert page.computed("p", ["color"]) == {"color": "rgb(255, 0, 0)"}
    assert (page.title, page.url) == ("Now", site.url + "/")
    needs_cdp = [page.close, page.screenshot, page.watch, page.download, lambda: page.cdp]
    for use in [*needs_cdp, lambda: page.goto(site.url), lambda: page.frame("f")]:
        with pytest.raises(bm.Unsupported, match=r"is not available here\. \w"):
            use()


def test_navigation_ends_a_bridge_and_restart_follows_the_name(dialler, page, site):
    html = dialler.html(page.name, full=True)
    site.add("/", lambda _: time.sleep(0.7) or html)  # The old page must not be taken for the new meanwhile.
    plain, restarting = page.bridge(IDLE), page.bridge(f"send(location.search); {IDLE}", restart=True)
    page.eval("setTimeout(() => { location.search = '?next' }); 0")
    restarting.wait(2, WAIT)
    assert (plain.reason, list(restarting.messages)) == ("navigated", ["", "?next"])
    page.eval("setTimeout(() => history.back()); 0")
    restarting.wait(3, WAIT)
    assert page.eval("location.search") == restarting.messages[2] == ""


def test_a_closed_tab_ends_its_bridges_and_says_how_to_come_back(dialler, site, monkeypatch):
    monkeypatch.setattr(pages, "CALL_GRACE_SECONDS", 0.1)
    monkeypatch.setattr(pages, "RESTART_GRACE_SECONDS", 0.1)
    with dialler.window(site.add("/", dialler.html("brief", full=True))):
        tab = dialler.tab("brief")
        plain, restarting = tab.bridge(IDLE), tab.bridge(IDLE, restart=True)
    eventually(lambda: plain.closed and restarting.reason == "tab closed")
    with pytest.raises(bm.Closed, match=r"'brief' is no longer dialled in.*snippet"):
        tab.eval("1")


@pytest.mark.parametrize("step", ["", "await 0"])
def test_a_timeout_says_that_a_loop_goes_on_and_it_does(page, site, step):
    """The blocking request lets the test end the loop."""
    site.add("/go-on", True)
    loop = f"""for (let goOn = true; goOn; ) {{
        const r = new XMLHttpRequest; r.open('GET', '/go-on', false); r.send(); goOn = r.response === 'true'
        {step}
    }}"""

    def times_out():
        with pytest.raises(bm.Timeout) as caught:
            page.eval(loop, timeout=0.2)
        return site.seen("/go-on") and caught.value.cause

    cause = eventually(times_out)
    turns = len(site.seen("/go-on"))
    eventually(lambda: len(site.seen("/go-on")) > turns)
    site.add("/go-on", False)
    assert ("cannot be terminated" in cause, page.eval("1")) == (True, 1)


@pytest.mark.parametrize(
    ("leave", "reason"), [("location.href = '/away'", "navigated"), ("close()", "tab closed")]
)
@pytest.mark.parametrize(("count", "size"), [(300, 10), (500, 10_000), (3, 8_000_000)])
def test_a_leaving_page_delivers_all_that_it_sent_or_the_bridge_has_an_error(
    dialler, page, leave, reason, count, size
):
    bridge = page.bridge(f"""
        addEventListener('beforeunload', () => send([{count}]))
        for await (const m of messages) {{
            for (let i = 0; i < {count}; i++) send([i, 'x'.repeat({size})])
            {leave}
        }}""")
    bridge.send("go")
    eventually(lambda: bridge.closed)
    numbers = [message[0] for message in bridge.messages]
    assert (bridge.reason, numbers) == (reason, list(range(len(numbers))))
    may_drop = dialler.kind == "chromium" and (size > 10 or reason == "tab closed")
    assert len(numbers) == count + 1 or (may_drop and "may have been cut off" in str(bridge.error))


@pytest.mark.parametrize("leave", ["location.search = '?next'", "location.href = '/file'", "stop()"])
def test_a_cell_that_makes_the_browser_cut_its_sockets_runs_once(page, site, leave):
    site.add("/file", Response(status=204))
    with contextlib.suppress(bm.Closed):
        page.eval(f"sessionStorage.runs = Number(sessionStorage.runs ?? 0) + 1; {leave}", timeout=WAIT)

    def runs():
        with contextlib.suppress(bm.Closed):
            return page.eval("sessionStorage.runs")

    assert eventually(runs) == "1"


def test_a_stopped_client_delays_nobody_and_a_killed_one_is_cleaned_up(page):
    client = f"""
import browser_magic as bm, sys
bridge = bm.connect().tab({page.name!r}).bridge('''
    try {{
        await magic.waitFor(() => window.go)
        for (let i = 0; i < 200; i++) send([i, new Uint8Array(200000)])
        window.sent = true
        {IDLE}
    }} finally {{ window.cleaned = true }}''')
print(flush=True)
bridge.wait(200)
print([m[0] for m in bridge.messages] == list(range(200)), flush=True)
sys.stdin.read()"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", client], text=True, **pipes) as process:
        try:
            process.stdout.readline()
            process.send_signal(signal.SIGSTOP)
            assert page.eval("window.go = true; await magic.waitFor(() => window.sent)", timeout=WAIT)
            process.send_signal(signal.SIGCONT)
            assert process.stdout.readline() == "True\n"
        finally:
            process.kill()
    assert page.eval("await magic.waitFor(() => window.cleaned)", timeout=8 * UNIT)
