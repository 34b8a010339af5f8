import asyncio
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import browser_magic as bm
from tests.support import eventually

VALUES = {
    "0": 0,
    "''": "",
    "false": False,
    "[]": [],
    "({})": {},
    "{}": {},
    "{a: 1}": {"a": 1},
    "{a: 1, b: 2};": {"a": 1, "b": 2},
    "const k = 2; {a: k}": {"a": 2},
    "{ const hidden = 3; hidden }": 3,
    "1; 2; // a comment\n;": 2,
    "return 4; 5": 4,
    "const only = 1": None,
    "if (0) 1; else if (1) { 2 } else 3": 2,
    "if (1)'a'\nelse'b'": "a",
    "try { throw 1 } catch { 'caught' } finally { 'not this' }": "caught",
    "switch (2) { case 1: 'a'; break; case 2: 'b'; break; default: 'c' }": "b",
    "switch (1) { case 1: { const v = 'a'; v; break } default: { 'b' } }": "a",
    "'use strict'; function strict() { return this }\nstrict() === undefined": True,
    "const own = {is() { return this === own }}; with (own) own.seen = is(); own.seen": True,
    "await 1 + await Promise.resolve(2)": 3,
    "await (async () => ({v: 6}))().then(o => o.v)": 6,
    "(await Promise.resolve({v: 7})).v": 7,
    "await ({v: Promise.resolve(7)}).v": 7,
    "await [Promise.resolve(9)][0]": 9,
    "Promise.resolve(8)": 8,
    "const f = () => {};\n[1].length": 1,
    "let unset\nString(unset)": "undefined",
    "const text = 'a'\nString(1)\nescape(text)": "a",
    "early(); function early() { return 1 }\nearly.name": "early",
    "class A { static x = 1 }\n[A.name, A.x]": ["A", 1],
    "const {a, b: [c = 2], ...rest} = {a: 1, b: [], d: 3}; [a, c, rest]": [1, 2, {"d": 3}],
    "for (var i = 0, n = 0; i < 3; i++) n += i\nfor (var j of [5]); [i, n, j]": [3, 3, 5],
    "const got = []; for await (const x of (async function* () { yield 1 })()) got.push(x); got": [1],
    "const {setTimeout: later} = window; await new Promise(done => later(() => done(1)))": 1,
    "function self() { return this === window } self()": True,
    "for await (const e of [1]) 1 // no semicolon\n2": 2,
    "eval('1 + 1')": 2,
    "`${await 1}é🙂`": "1é🙂",
    "\ufeff#!/usr/bin/env node\r\n\r\n1 +\r\n1\r\n": 2,
    "": None,
}


def test_the_value_of_a_cell(page):
    results = {code: page.eval(code) for code in VALUES}
    assert repr(results) == repr(VALUES)


def test_names_act_like_notebook_variables(page):
    assert [page.eval("const rows = await [1]; rows") for _ in range(2)] == [[1], [1]]
    assert page.eval("const rows = rows.concat(2); rows") == [1, 2]
    assert page.eval("let rows = 2; rows") == 2
    page.eval("const rate = 1; function price() { return rate }")
    assert page.eval("const rate = 2; price()") == 2
    page.eval("0", {"given": 5})
    assert page.eval("given") == 5
    assert page.eval("let given; given") is None


def test_a_failed_declaration_keeps_the_old_value(page):
    page.eval("const x = 1; window.y = 2")
    with pytest.raises(bm.ScriptError):
        page.eval("const x = missing(), y = 3")
    assert page.eval("[x, y]") == [1, 2]


def test_the_page_sees_none_of_our_names(page):
    before = page.eval("Object.getOwnPropertyNames(window).sort()")
    page.eval("const fetch = 1; var v = 1; function f() {} class C {}", {"given": 1})
    for _ in range(10):
        page.bridge("var w = 1; for await (const m of messages);").close()
    assert page.eval("Object.getOwnPropertyNames(window).sort()") == before
    assert page.eval("[fetch, typeof window.fetch, typeof w]") == [1, "function", "undefined"]
    assert page.eval("undeclared = 3; window.undeclared") == 3


def test_the_code_runs_exactly_once(page):
    assert page.eval("window.n = (window.n ?? 0) + 1; return window") == bm.Opaque("Window")
    assert page.eval("n") == 1


def test_a_wrapper_around_fetch_does_not_call_itself(page):
    code = "const plain = fetch; window.fetch = async (...a) => plain(...a); (await window.fetch('/')).status"
    assert page.eval(code) == 200


def test_errors_name_their_line(page):
    cases = [
        ("Promise.reject(new Error('no'))", "Error: no", 1),
        ("throw null", "null", None),
        ("1\nawait Promise.reject('text')", "text", 2),
        ("const a = 1\n\na()", "TypeError: a is not a function", 3),
        ("async function f() {\n  await 0\n  null.x\n}\nawait f()", "TypeError", 3),
        ("1\nconst = 2", "SyntaxError", 2),
        ("1\n2\nbreak", "SyntaxError", 3),
        ("function f() {\n  1", "SyntaxError", 2),
        ("window.escaped = 1 }); (function(){", "SyntaxError", 1),
        ("\nimport x from 'y'", "await import(", 2),
    ]
    for code, text, line in cases:
        with pytest.raises(bm.ScriptError) as caught:
            page.eval(code)
        assert text in str(caught.value)
        assert caught.value.line == line, code
        assert caught.value.source_line == (code.split("\n")[line - 1].strip() if line else "")
        assert "browser-magic" not in caught.value.stack
        assert page.eval("typeof escaped") == "undefined"


@pytest.mark.parametrize("thrown", ["{message: Object.create(null)}", "{name: Symbol, stack: {toString: 0}}"])
def test_an_error_that_cannot_be_read_is_still_raised(page, thrown):
    for run in (page.eval, lambda code, timeout: page.bridge(code).wait(timeout=timeout)):
        with pytest.raises(bm.ScriptError, match="cannot be read"):
            run(f"throw Object.assign(new Error(), {thrown})", timeout=20)


def test_a_stack_has_the_cells_frames_and_no_others(page):
    with pytest.raises(bm.ScriptError) as caught:
        page.eval("\nfunction f(o) {\n  return o.a.b\n}\nf({})")
    frames = [line.strip() for line in caught.value.stack.splitlines() if line.startswith("    at ")]
    assert frames[0] == "at f (cell, line 3)"
    assert len(frames) == 2
    assert "cell, line 5" in frames[1]


def test_console_lines_arrive_while_the_cell_runs(page):
    lines, seen = [], threading.Event()
    code = """console.log('%s of %d', 'one', 2.5, {a: [1n]}); console.warn('x\\ud83d')
        window.console.log("the page's own"); await wait()"""
    page.eval(
        code,
        {"wait": lambda: lines.append(seen.is_set())},
        console=lambda *line: (lines.append(line), seen.set()),
    )
    assert lines == [("log", "one of 2 {a: [1n]}"), ("warn", "x\ufffd"), True]


def test_concurrent_cells_keep_their_own_names(page):
    with ThreadPoolExecutor(4) as pool:
        results = pool.map(lambda k: page.eval("const n = k; await magic.sleep(50); n", {"k": k}), range(4))
    assert list(results) == [0, 1, 2, 3]


@pytest.mark.parametrize(
    "loop",
    [
        "for (;;) { window.turns++; await fetch('/tick') }",
        "for (;;) try { window.turns++; await fetch('/tick') } catch {}",
        "for (;;) { await new Promise(done => window.setTimeout(done, 5)); window.turns++ }",
        "setInterval(() => window.turns++, 5); await new Promise(() => {})",
        "await crawl()",
    ],
)
def test_a_timeout_stops_the_work(page, site, loop):
    site.add("/tick", "x")
    page.eval(
        "window.turns = 0; async function crawl() { for (;;) try { turns++; await magic.sleep(5) } catch {} }"
    )
    with pytest.raises(bm.Timeout, match=r"0\.5 s"):
        page.eval(loop, timeout=0.5)
    first, second = page.eval(
        "await magic.sleep(20); const first = turns; await magic.sleep(100); [first, turns]"
    )
    assert 0 < first == second


def test_a_helper_from_a_stopped_cell_serves_the_next(page):
    helper = "async function get() { console.log('got'); return (await fetch('/')).status }"
    page.eval("0")
    with pytest.raises(bm.Timeout):
        page.eval(
            f"{helper}\ntry {{ await magic.sleep(1e5) }} finally {{ window.cleaned = magic.signal.aborted }}",
            timeout=0.5,
        )
    lines = []
    assert page.eval("[await get(), cleaned]", console=lambda *line: lines.append(line)) == [200, True]
    assert lines == [("log", "got")]


def test_timers_outlive_a_cell_that_ends_normally_but_not_one_that_throws(page):
    page.eval("window.kept = window.lost = 0; setInterval(() => window.kept++, 5)")
    with pytest.raises(bm.ScriptError):
        page.eval("setInterval(() => window.lost++, 5); throw 1")
    eventually(lambda: page.eval("kept") > 5)
    assert page.eval("lost") == 0


def test_a_cell_queued_behind_a_busy_page_runs_once_or_never(page, site):
    page.eval("""window.runs = []
        window.setTimeout(() => {
          const request = new XMLHttpRequest()
          request.open('GET', '/begun', false); request.send()
          for (const end = Date.now() + 2000; Date.now() < end; );
        }, 50); 0""")
    eventually(lambda: site.seen("/begun"))
    time.sleep(0.3)  # Firefox still takes our calls during the request.
    with pytest.raises(bm.Timeout):
        page.eval("runs.push('given up')", timeout=0.1)
    assert page.eval("runs.push('patient'); runs") == ["patient"]


def test_a_result_does_not_wait_for_the_microtasks_that_its_cell_leaves(tab, site):
    code = """void (async () => {
          for (let turn = 0; turn < 50; turn++) await 0
          for (let status; status != 200; ) {
            const request = new XMLHttpRequest()
            request.open('GET', '/go', false); request.send(); status = request.status
          }
        })(); 1"""
    try:
        assert tab.eval(code, timeout=20) == 1
    finally:
        site.add("/go", "")


def test_aeval_runs_beside_other_tasks_and_cancels(page):
    async def main():
        results = await asyncio.gather(*(page.aeval("await magic.sleep(20); k", {"k": k}) for k in range(3)))
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(
                page.aeval("try { await magic.sleep(1e5) } finally { window.done = 1 }"), 0.5
            )
        return results

    assert asyncio.run(main()) == [0, 1, 2]
    assert page.eval("done") == 1


def test_python_callables(page):
    def fail():
        raise ValueError("no such id")

    async def double(x):
        await asyncio.sleep(0)
        return x * 2

    inputs = {"add": lambda a, b: a + b, "fail": fail, "double": double, "odd": object}
    assert page.eval("[await add(1, 2), await double(4)]", inputs) == [3, 8]
    assert page.eval("fail().catch(e => [e.name, e.message])") == ["ValueError", "no such id"]
    assert "cannot be sent" in page.eval("odd().catch(e => e.message)")
    assert list(page.bridge("send(await add(await double(1), 1))")) == [3]


def test_async_callables_run_on_the_loop_that_a_cell_is_blocking(page):
    async def main():
        loop, gate = asyncio.get_running_loop(), asyncio.Event()

        async def first():
            await gate.wait()
            return asyncio.get_running_loop() is loop

        async def second():
            gate.set()

        return page.eval(
            "(await Promise.all([first(), second()]))[0]", {"first": first, "second": second}, timeout=20
        )

    assert asyncio.run(main()) is True


def test_safe_mode(page):
    page.eval("window.api = {n: 1}; window.secret = 2")
    assert page.eval("const m = Math.max(api.n, 0); await magic.sleep(1); m", safe=["api"]) == 1
    probes = "[typeof window, typeof fetch, typeof this, (function () { return typeof this })()]"
    assert page.eval(probes, safe=[]) == ["undefined"] * 4
    for code in (
        "secret",
        "document.title",
        "fetch('/')",
        "eval('1')",
        "Function",
        "magic.click('a')",
        "leak = 1",
        "await import('/m.js')",
    ):
        with pytest.raises(bm.ScriptError, match="safe mode"):
            page.eval(code, safe=["api"])


def test_bad_input_is_refused_before_anything_runs(page):
    with pytest.raises(bm.TransferError, match="variable name"):
        page.eval("1", {"not a name": 1})
    with pytest.raises(bm.TransferError, match="8 MB"):
        page.eval("1;" + " " * (8 << 20))
    assert page.eval("1") == 1
