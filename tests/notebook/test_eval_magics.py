import re

import pytest

from tests.support import eventually


def test_a_cell_gives_its_value_and_keeps_its_names(kernel):
    for _ in range(2):
        assert kernel.run("%%jseval\nconst rows = await [1]; rows").text == "[1]"
    assert kernel.run("%%jseval\nlet rows = 2; rows;").text == "2"
    assert kernel.run("x = %jseval {a: rows}\nx").text == "{'a': 2}"
    falsy = "".join(f"x = %jseval {code}\nprint(repr(x))\n" for code in ("0", "''", "false", "[]", "({})"))
    assert kernel.run(falsy).text.split() == ["0", "''", "False", "[]", "{}"]


def test_python_expands_nothing(kernel):
    kernel.run("x = 'python'")
    assert kernel.run("%jseval const x = 1; `{x} $x ${x}`").text == "'{x} $x 1'"


def test_ipython_does_not_tidy_a_script_as_pasted_python(kernel):
    assert kernel.run("\n%%jseval\nconst hash = -1\n  >>> 28\nhash").text == "15"
    text = "\n>>> a\n... b\n  \n"
    assert kernel.run(f"%%jseval\n`{text}`").text == repr(text)
    check = "get_ipython().input_transformer_manager.check_complete('%%jseval\\n1')[0]"
    assert kernel.run(check).text == "'incomplete'"


def test_values_go_in_and_out(kernel):
    kernel.run("a, b, words = 1, [2], {'k y': 4}")
    cell = kernel.run("%%jseval -i a,b -i c=words['k y'],d=max(1, 5) -i 'e=a + 1' -o out\n[a, b, c, d, e]")
    assert cell.text == "out = [1, [2], 4, 5, 2]"
    assert kernel.run("out").text == "[1, [2], 4, 5, 2]"


def test_a_line_sees_the_locals_of_its_function(kernel):
    code = "def twice(n):\n    r = %jseval -i m=[n for _ in 'ab'] m[0] + m[1]\n    return r\ntwice(21)"
    assert kernel.run(code).text == "42"


def test_python_functions_can_be_called(kernel):
    kernel.run("import asyncio\nasync def slow(n):\n    await asyncio.sleep(0.01)\n    return n + 1")
    assert kernel.run("%%jseval -i slow,size=len\n[await slow(1), await size('abc')]").text == "[2, 3]"


def test_df_follows_the_setting(kernel):
    make = "%%jseval --df -o t\n[{a: 1, b: {c: 2}}, {a: 3}]"
    assert kernel.run(make).text == "t = DataFrame of 2 rows and 2 columns: a, b.c"
    assert kernel.run("type(t).__module__").text.startswith("'pandas")
    kernel.run('%config BrowserMagics.dataframe = "polars"')
    kernel.run(make)
    module = kernel.run("type(t).__module__").text
    kernel.run('%config BrowserMagics.dataframe = "pandas"')
    assert module.startswith("'polars")


def test_a_file_runs_whatever_its_line_ends(kernel):
    (kernel.folder / "my lib.js").write_bytes("\ufeff\r\nconst s = `é\r\n`\r\ns // the end".encode())
    assert kernel.run("%jseval -f 'my lib.js'").text == r"'é\n'"
    assert kernel.run("%%jseval -f 'my lib.js'\n[s.length]").text == "[2]"


def test_frame_and_safe(kernel, site):
    site.add("/inner", "<title>Inner</title>")
    kernel.run(f"%browser goto {site.add('/outer', f'<iframe src={site.other_url}/inner></iframe>')}")
    assert kernel.run("%jseval --frame inner document.title").text == "'Inner'"
    kernel.run("%jseval window.api = 7")
    assert kernel.run("%jseval --safe api api + 1").text == "8"
    assert kernel.attempt("%jseval --safe api document.title").error == "ScriptError"
    kernel.run("%jseval window.setTimeout(alert)")
    eventually(lambda: "0.2 s" in kernel.attempt("%jseval --frame inner --timeout 0.2 1").text)


def test_console_lines_come_in_order_while_the_cell_runs(kernel, site):
    cell = kernel.start(
        "%%jseval\nconsole.log('a', 1); console.error('b\\ud83d\\x1b[2J'); console.log('c')\n"
        "while (!(await fetch('/go')).ok) await magic.sleep(20)"
    )
    kernel.until(lambda: cell.text.endswith("c"))
    assert not cell.done
    site.add("/go", "")
    kernel.until(lambda: cell.done)
    assert cell.text == "a 1\nerror: b\ufffd\ufffd[2J\nc"


def test_a_flood_of_console_lines_stays_within_jupyters_limits(kernel):
    cell = kernel.run(
        "%%jseval\nfor (let i = 0; i < 4000; i++) console[i % 2 ? 'log' : 'warn'](i, 'x'.repeat(999))"
    )
    lines = cell.text.splitlines()
    skipped = [int(n.replace(",", "")) for n in re.findall(r"… ([\d,]+) console lines", cell.text)]
    assert len(lines) - len(skipped) + sum(skipped) == 4000
    assert lines[-1].startswith("3999 ")
    assert len(cell.text) < 2_500_000
    assert cell.messages < 200


def test_an_error_shows_the_line_and_no_python(kernel):
    cell = kernel.attempt("%%jseval\nfunction f(o) {\n  return o.missing.deeper\n}\nf({})")
    lines = cell.text.splitlines()
    assert cell.error == "ScriptError"
    assert lines[0] == "TypeError: Cannot read properties of undefined (reading 'deeper')"
    assert re.fullmatch(r"--> 2\s+return o.missing.deeper", lines[1])
    assert len(lines) <= 5
    assert ".py" not in cell.text


BAD_INPUT = {
    "%%jseval\n1\nlet = = 2": ("ScriptError", "--> 2"),
    "%%jseval --timeot 3\n1": ("UsageError", "Did you mean --timeout?"),
    "%%jseval -i nope\n1": ("UsageError", "Python has no variable nope"),
    "%%jseval -i tab.id\n1": ("UsageError", "-i n=len(rows)"),
    "%%jseval -i x=1/0\n1": ("UsageError", "ZeroDivisionError"),
    "%%jseval -i rows=[{'owner':object()}]\n1": ("TransferError", "rows[0].owner"),
    "%%jseval -t no-such-tab\n1": ("TabError", "Test page"),
    "%jseval -f gone.js": ("UsageError", "Cannot read gone.js"),
    "%jseval -f latin.js": ("UsageError", "Save it as UTF-8"),
    "%jseval": ("UsageError", "no JavaScript"),
    "%%jseval --timeout 0.2\nfor(;;);": ("Timeout", "0.2 s"),
    "%bsend 1": ("UsageError", "%%bridge"),
    "%bstop nope": ("UsageError", "nope"),
    "%%bridge 2fast\n1": ("UsageError", "Python variable"),
    "%%bridge --on 3\n1": ("UsageError", "function"),
    "%%bridge --save no/such/folder.jsonl\nsend(1)": ("TransferError", "no/such/folder.jsonl"),
    "%browser opne x": ("UsageError", "Did you mean open?"),
    "%browser attach nonsense": ("ConnectError", "host:port"),
}


def test_bad_input_gets_one_short_message_and_the_next_cell_works(kernel):
    (kernel.folder / "latin.js").write_bytes(b"'M\xfcller'")
    for code, (error, message) in BAD_INPUT.items():
        cell = kernel.attempt(code)
        assert cell.error == error, (code, cell.text)
        assert message in cell.text, code
        assert "Traceback" not in cell.text, code
        assert len(cell.outputs) == 1, code
        assert kernel.run("%jseval 1 + 1").text == "2", code


def test_an_interrupt_stops_the_work_and_kept_helpers_go_on(kernel, site):
    site.add("/tick", {"n": 1})
    cell = kernel.start(
        "%%jseval\n"
        "async function get(q) { console.log('get', q); return (await fetch('/tick?' + q)).status }\n"
        "for (;;) { await get('loop'); await magic.sleep(5) }"
    )
    eventually(lambda: len(site.seen("/tick")) > 2)
    kernel.manager.interrupt_kernel()
    kernel.until(lambda: cell.done)
    assert cell.text.endswith("get loop\nKeyboardInterrupt in %%jseval")
    assert kernel.run("%jseval get('once')").text == "get once\n200"
    seen = len(site.seen("/tick"))
    kernel.run("%jseval magic.sleep(200)")
    assert len(site.seen("/tick")) == seen


@pytest.mark.parametrize(
    ("code", "size"),
    [
        ("Array.from({length: 5000}, (_, id) => ({id, note: '<b>x</b>'}))", "list of 5,000 items"),
        ("({a: {'<b>': Array(5000).fill([1])}, b: 1})", "dict of 2 keys"),
        ("'<b>'.repeat(1e5)", "str of 300,000 characters"),
    ],
)
def test_a_large_result_is_whole_but_shown_abbreviated(kernel, code, size):
    cell = kernel.run(f"%%jseval\n{code}")
    assert size in cell.text
    assert len(cell.text) < 3000
    assert "&lt;b&gt;" in cell.html
    assert kernel.run("len(repr(_)) > 20_000").text == "True"


def test_a_deep_or_circular_result_can_be_shown(kernel):
    assert "list of 1 item" in kernel.run("%jseval let v = []; for (let i = 0; i < 490; i++) v = [v]; v").text
    assert "dict of 1 key" in kernel.run("%jseval const c = {}; c.c = c; c").text


def test_progress_is_drawn_in_the_cell_and_erased(kernel):
    cell = kernel.start(
        "import os\nfrom browser_magic.progress import Progress\nwith Progress() as p:\n"
        "    while not os.path.exists('enough'):\n        p.update('3 of <7>'); time.sleep(0.02)"
    )
    kernel.until(lambda: cell.text == "3 of <7>")
    (kernel.folder / "enough").touch()
    kernel.until(lambda: cell.done)
    assert (cell.text, cell.html) == ("", "")
