import pytest

import browser_magic as bm
from tests.support import UNIT, eventually

#: Keeps the page busy until the site has a /go.
SPIN = """for (let status; status !== 200; ) {
  for (const end = Date.now() + 100; Date.now() < end; );
  const request = new XMLHttpRequest(); request.open('GET', '/go', false); request.send()
  status = request.status
}"""


@pytest.mark.parametrize(
    "code",
    [
        "for (;;);",
        "await magic.sleep(1); for (;;);",
        "for (;;) await 0",
        "await kept()",
        "/^(a+)+$/.test('a'.repeat(60) + '!')",
        "pageFunction()",
    ],
)
def test_a_spinning_cell_is_terminated(tab, site, code):
    tab.goto(site.add("/spin", "<script>function pageFunction() { for (;;); }</script>"))
    if "kept" in code:
        tab.eval("async function kept() { await magic.sleep(1); while (true); }")
    with tab.bridge("for await (const m of messages) send(m)") as bystander:
        with pytest.raises(bm.Timeout, match="has been stopped"):
            tab.eval(code, timeout=UNIT)
        assert (tab.eval("1", timeout=30), bystander.ask(2, 30)) == (1, 2)


def test_a_spinning_bridge_is_terminated_by_close(tab):
    bridge = tab.bridge("send(1); await magic.sleep(1); for (;;);")
    assert bridge.recv(30) == 1
    bridge.close()
    assert (bridge.reason, tab.eval("1", timeout=30)) == ("stopped", 1)


def test_the_pages_own_spin_is_left_alone(tab, site):
    script = f"function later() {{ setTimeout(() => {{ {SPIN} window.finished = true }}) }}"
    tab.goto(site.add("/busy", f"<script>{script}</script>"))
    tab.eval("1")  # So that attaching takes none of the time below.
    with pytest.raises(bm.Timeout, match="left alone"):
        tab.eval("later(); for (;;) await magic.sleep(10)", timeout=UNIT)
    site.add("/go", "")
    assert tab.eval("finished") is True


def test_another_bridges_spin_is_left_alone(tab, site):
    waiting = "await new Promise(go => { window.later = () => setTimeout(go) })"
    bridge = tab.bridge(f"{waiting}; {SPIN} send('finished')")
    with pytest.raises(bm.Timeout, match="left alone"):
        tab.eval("later(); for (;;) await magic.sleep(10)", timeout=UNIT)
    site.add("/go", "")
    assert bridge.recv(30) == "finished"


def test_the_pages_debugger_statements_never_freeze_it(tab, site):
    for url in (site.url, site.other_url):
        tab.goto(url)
        assert tab.eval("for (let i = 0; i < 1; i++) await 0; window.eval('debugger; 1')", timeout=30) == 1


def test_a_dialog_is_named_and_left_open(tab):
    opened = []
    tab.cdp.Page.javascriptDialogOpening = lambda **event: opened.append(event)
    tab.cdp.Page.enable()
    tab.eval("window.setTimeout(() => { window.answer = confirm('Sure?') })")
    eventually(lambda: opened)
    with pytest.raises(bm.Timeout, match=r"dialog \(confirm\)"):
        tab.eval("window.late = true", timeout=0.3)
    tab.cdp.Page.handleJavaScriptDialog(accept=True)
    assert tab.eval("[answer, typeof late]") == [True, "undefined"]


def test_another_tabs_spin_does_not_delay_ours(chrome, browser, tab, site):
    busy = browser.open(site.other_url)
    busy.eval(f"window.setTimeout(() => {{ {SPIN} }})")
    eventually(lambda: site.seen("/go"))
    with bm.connect(chrome.endpoint) as second:
        assert second.tab(tab.id).eval("1", timeout=30) == 1
    busy.close()
