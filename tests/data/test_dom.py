"""The DOM members of `magic`."""

import pytest

import browser_magic as bm
from tests.support import Response
from tests.support.libraries import library

SHADOWS = """<x-card id=card><template shadowrootmode=open><p>outer</p>
<x-inner><template shadowrootmode=open><b title="a b">deep</b></template></x-inner></template></x-card>"""
LOG = """window.log = []
for (const type of types) document.addEventListener(type, () => log.push(type), true)"""


@pytest.mark.parametrize(
    "selector", ["b", '[title="a b"]', "#card b", 'body x-card x-inner [title="a b"]', "i, b"]
)
def test_selectors_look_in_open_shadow_roots(show, selector):
    assert show(SHADOWS).html(selector) == '<b title="a b">deep</b>'


def test_a_selector_that_matches_nothing_or_is_malformed(show):
    tab = show(SHADOWS)
    for call in ("click(s)", "fill(s, 'x')", "watch(s, () => {})", "waitFor(s, t)", "settled(s, t)"):
        for selector, cause in [
            ("#other b", "No element matches `#other b`"),
            ("b[[", "not a valid"),
            (5, "Expected"),
        ]:
            with pytest.raises(bm.ScriptError, match=cause):
                tab.eval(f"magic.{call}", inputs={"s": selector, "t": {"timeout": 1}})


def test_click_fires_a_persons_events(show):
    tab = show("<input type=checkbox><button disabled></button>")
    types = ["pointerdown", "mousedown", "pointerup", "mouseup", "click", "change"]
    tab.eval(LOG, inputs={"types": types})
    assert tab.eval("magic.click('input'); [log, document.activeElement.checked]") == [types, True]
    with pytest.raises(bm.ScriptError, match="disabled"):
        tab.eval("magic.click('button')")


def test_fill(show):
    tab = show(
        "<input value=old><textarea></textarea><div contenteditable>old <b>text</b></div>"
        "<select><option>a<option value=de>Germany</select><input type=date value=2020-01-01><p></p>"
    )
    types = ["keydown", "beforeinput", "input", "change", "keyup"]
    tab.eval(LOG, inputs={"types": types})
    text = "<img src=x> '\" ${a}"
    assert tab.eval("magic.fill('input', text); log", inputs={"text": text}) == types
    tab.eval("magic.fill('textarea', 'a\\nb'); magic.fill('div', text); magic.fill('select', 'Germany')")
    for selector, cause in [
        ("[type=date]", "refuses"),
        ("select", "options are: a, Germany"),
        ("p", "not take text"),
    ]:
        with pytest.raises(bm.ScriptError, match=cause):
            tab.eval("magic.fill(selector, 'soon')", inputs={"selector": selector})
    values = "[...document.querySelectorAll('input, textarea, div, select')].map(e => e.value ?? e.innerText)"
    assert tab.eval(values) == [text, "a\nb", text, "de", "2020-01-01"]
    assert tab.eval("magic.fill('div', ''); document.querySelector('div').textContent") == ""


def test_fill_and_click_reach_react(show, site):
    for name in ("react", "react-dom"):
        source = library(f"{name}/umd/{name}.production.min.js").read_bytes()
        site.add(f"/{name}.js", Response(source, headers={"Content-Type": "text/javascript"}))
    tab = show("""<div id=app></div><script src=/react.js></script><script src=/react-dom.js></script><script>
        const h = React.createElement
        function Form() {
          const [text, setText] = React.useState(''), [sent, send] = React.useState('')
          return [h('input', {value: text, onChange: event => setText(event.target.value.toUpperCase())}),
                  h('button', {onClick: () => send(text)}), sent && h('output', {}, sent)]
        }
        ReactDOM.createRoot(app).render(h(Form))</script>""")
    steps = "await magic.waitFor('input'); await magic.fill('input', 'hello'); await magic.click('button')"
    assert tab.eval(f"{steps}; (await magic.waitFor('output')).textContent") == "HELLO"


def test_wait_for_works_under_any_csp(tab, site):
    policy = {"Content-Security-Policy": "default-src 'none'; require-trusted-types-for 'script'"}
    tab.goto(site.add("/strict", Response(SHADOWS, headers=policy)))
    later = "setTimeout(() => { card.shadowRoot.append(document.createElement('hr')); window.n = 3 }, 30)"
    both = "Promise.all([magic.waitFor('hr').then(e => e.tagName), magic.waitFor(async () => window.n)])"
    assert tab.eval(f"{later}; {both}") == ["HR", 3]


def test_wait_for_works_where_the_page_has_replaced_promise(show):
    tab = show("<script>window.Promise = class {}</script>")
    assert tab.eval("setTimeout(() => window.n = 3, 30); magic.waitFor(() => window.n)") == 3


def test_settled_waits_for_a_change_and_then_for_quiet(show):
    tab = show("<p>old</p>")
    stream = """const result = magic.settled('p', options)
        await magic.sleep(150)
        for (const word of ['one', 'two', 'three']) {
          document.body.innerHTML = `<p class=${word}>${word}</p>`; await pause() }
        result"""
    assert tab.eval(f"const options = {{quiet: 100}}, pause = () => null\n{stream}") == "three"
    for until in ("text => text === 'three'", "/ee$/", "'p.three'"):
        slow = f"const options = {{quiet: 1, until: {until}}}, pause = () => magic.sleep(80)"
        assert tab.eval(f"{slow}\n{stream}") == "three"
    with pytest.raises(bm.ScriptError, match="did not change"):
        tab.eval("magic.settled('p', {timeout: 60})")


def test_watch_reports_each_real_change_once_until_stopped(show):
    tab = show("<p>a</p>")
    tab.eval("window.seen = []")
    change = (
        "for (const text of texts) { document.body.innerHTML = `<p>${text}</p>`; await magic.sleep(0) }; seen"
    )
    with tab.bridge("magic.watch('p', text => { seen.push(text); send(text) })") as bridge:
        assert tab.eval(change, inputs={"texts": list("abbcb")}) == list("bcb")
        bridge.wait(3, timeout=20)
    assert tab.eval(change, inputs={"texts": ["z"]}) == list(bridge.messages) == list("bcb")
