from functools import partial

from tests.support import eventually

PAGE = """<title>Stock room</title><script>
window.touched = []
window.appAPI = {
  query() { touched.push('call') }, rows: [{amount: 1}], $store: {state: 1}, 'not a name': 1,
  get lazy() { touched.push('getter'); return {inner: 1} },
  spy: new Proxy({inner: {x: 1}}, new Proxy({}, {get(_, trap) { touched.push(trap) }})),
}
const lexical = {secret: 1}
</script>"""


def ending(kernel, code, prefix="%%jseval\n"):
    return [whole.removeprefix(prefix) for whole in kernel.complete(prefix + code)]


def check(kernel, code, completions):
    """Tried again by `eventually`: a page that is slow to answer completes nothing."""
    assert ending(kernel, code) == completions
    return True


def test_the_live_page_completes_without_side_effects(kernel, site):
    kernel.run(f"appAPI_in_python = 1\n%browser goto {site.add('/app', PAGE)}")
    kernel.run("%%jseval\nconst earlier = {total: 1}")
    expected = {
        "appA": ["appAPI"],
        "x = 1 + appAPI.qu": ["x = 1 + appAPI.query"],
        "appAPI?.$st": ["appAPI?.$store"],
        "[...appAPI.rows[0].am": ["[...appAPI.rows[0].amount"],
        "appAPI.rows.fla": ["appAPI.rows.flat", "appAPI.rows.flatMap"],
        "document.body.innerH": ["document.body.innerHTML"],
        "document.title.toUp": ["document.title.toUpperCase"],
        "1\nearl": ["1\nearlier"],
        "earlier.tot": ["earlier.total"],
        "lexic": ["lexical"],
        "lexical.sec": ["lexical.secret"],
        "magic.waitF": ["magic.waitFor"],
        "appAPI.laz": ["appAPI.lazy"],
    }
    for code, completions in expected.items():
        eventually(partial(check, kernel, code, completions))
    for code in ("appAPI.lazy.in", "appAPI.query().appA", "appAPI.not", "nothing.her", "appAPI.spy.inner.y"):
        assert ending(kernel, code) == [code]
    assert kernel.run("%jseval touched").text == "[]"
    eventually(lambda: ending(kernel, "appA", "v = %jseval -t stock ") == ["appAPI"])
    eventually(lambda: ending(kernel, "messa", "%%bridge b -t 'stock room'\n") == ["messages"])


def test_a_busy_page_does_not_hold_up_completion(kernel, site):
    kernel.run(
        "%jseval setTimeout(() => { for (;;) { const r = new XMLHttpRequest();"
        " r.open('GET', '/go', false); r.send(); if (r.status == 200) break } })"
    )
    eventually(lambda: site.seen("/go"))
    assert ending(kernel, "addEventL") == ["addEventL"]
    site.add("/go", "")
    eventually(lambda: ending(kernel, "addEventL") == ["addEventListener"])


def test_a_magics_line_completes(kernel, site):
    kernel.run(f"some_rows = 1\n%browser goto {site.add('/app', PAGE)}")
    kernel.run("%%bridge quotes\nfor await (const m of messages);")
    (kernel.folder / "helpers.js").touch()
    expected = {
        "%browser do": ["%browser doctor", "%browser download"],
        "%browser launch --h": ["%browser launch --headless"],
        "%%jseval -o x --ti": ["%%jseval -o x --timeout"],
        "t = %browser use Sto": ["t = %browser use Stock room"],
        "%browser use stock r": ["%browser use Stock room"],
        "%%bridge -t Sto": ['%%bridge -t "Stock room"'],
        "%bsend -b ": ["%bsend -b quotes"],
        "%bstop q": ["%bstop quotes"],
        "%%jseval -i some_r": ["%%jseval -i some_rows"],
        "%bsend some_r": ["%bsend some_rows"],
        "%jseval -f helpe": ["%jseval -f helpers.js"],
        "some_r": ["some_rows"],
    }
    kernel.run("%config Completer.use_jedi = False")
    assert {code: sorted(kernel.complete(code)) for code in expected} == expected
    assert "%%bridge --restart" in kernel.complete("%%bridge --")


def test_without_a_debugger_only_the_browsers_own_getters_are_read(tab, site):
    """This is how a tab that has dialled in is completed."""
    tab.goto(site.add("/app", PAGE))
    assert tab.run_tool("complete", ["document", "body"], "innerH") == [["innerHTML", "property"]]
    assert tab.run_tool("complete", ["magic"], "waitF") == [["waitFor", "function"]]
    assert tab.run_tool("complete", ["appAPI", "lazy"], "") == []
    assert tab.eval("touched") == []
