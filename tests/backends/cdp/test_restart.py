import pytest

import browser_magic as bm


def test_a_bridge_runs_again_after_each_load_and_takes_each_message_once(tab, site):
    code = "send(document.readyState); for await (const m of messages) { send(m); await magic.sleep(2) }"
    with tab.bridge(code, restart=True) as bridge:
        for number in range(300):
            bridge.send(number)
            if number % 100 == 50:
                tab.goto(site.other_url if number == 150 else site.url)
        assert bridge.ask("last", 60) == "last"
    assert [m for m in bridge.messages if m != "complete"] == [*range(300), "last"]


def test_a_script_that_returns_runs_on_every_page(tab, site):
    with tab.bridge("send(location.pathname)", restart=True) as bridge:
        assert bridge.recv(30) == "/"
        tab.goto(site.add("/second", "<p>2"))
        assert bridge.recv(30) == "/second"


@pytest.mark.parametrize("value", ["i", "String(i).padEnd(4e5)"])
def test_what_is_sent_just_before_leaving_arrives(tab, site, value):
    code = f"for (let i = 0; i < 20; i++) send({value}); location = url; await magic.sleep(1e5)"
    bridge = tab.bridge(code, {"url": site.other_url})
    with pytest.raises(bm.Closed, match="navigated"):
        bridge.wait(timeout=30)
    assert list(map(int, bridge.messages)) == list(range(20))


def test_changes_within_a_document_end_nothing(tab, site):
    with tab.bridge("for await (const m of messages) send(m)") as bridge:
        tab.eval("""history.pushState(0, '', '/x'); location.hash = 'y'
            const frame = document.body.appendChild(document.createElement('iframe'))
            await new Promise(done => { frame.onload = done; frame.src = '/' })""")
        assert bridge.ask(1, 30) == 1
