import json
import signal

import pytest

from tests.support import eventually
from tests.support.cli import run, start


def test_the_value_is_pretty_json_and_the_console_goes_to_stderr(at):
    done = run(*at, "eval", "console.log('one', 2); console.warn('é'); ({a: [1], text: 'é'})")
    assert done.stdout == '{\n  "a": [\n    1\n  ],\n  "text": "é"\n}\n'
    assert (done.returncode, done.stderr) == (0, "[log] one 2\n[warn] é\n")


def test_the_output_is_always_valid_json(at):
    done = run(
        *at, "eval", "[NaN, 2n ** 64n, new Date(0), undefined, new Float32Array([1.5]), new Set(['x'])]"
    )
    nan, big, date, nothing, array, members = json.loads(done.stdout, parse_constant=pytest.fail)
    assert (nan, big, nothing, array, members) == (None, 2**64, None, [1.5], ["x"])
    assert date.startswith(("1970-01-01T", "1969-12-31T"))


@pytest.mark.parametrize("source", ["file", "stdin"])
def test_a_script_saved_on_windows_runs_as_a_clean_one(at, tmp_path, source):
    script = "\ufeff\r\n// é\r\nconst text = `é\r\nb`\r\n\r\ntext\r\n\r\n".encode()
    (tmp_path / "script.js").write_bytes(script)
    done = run(*at, "eval", *(["-f", tmp_path / "script.js"] if source == "file" else []), stdin=script)
    assert json.loads(done.stdout) == "é\nb"


def test_a_script_that_is_not_utf_8_is_refused(at):
    done = run(*at, "eval", stdin="'Müller'".encode("cp1252"))
    assert (done.returncode, done.stdout, done.stderr) == (
        1,
        b"",
        b"Error: stdin is not UTF-8. Save it as UTF-8.\n",
    )


@pytest.mark.parametrize(
    ("code", "report"),
    [("1\nthrow new RangeError('no\\x1b]0;')", "RangeError: no\ufffd]0;\n--> 2 "), ("1 +* 2", "SyntaxError")],
)
def test_a_throw_exits_2(at, code, report):
    done = run(*at, "eval", code)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.startswith(report)


def test_a_timeout_exits_1_and_frees_the_page(at, tab):
    done = run(*at, "eval", "--timeout", "500ms", "for (;;);")
    assert (done.returncode, done.stdout) == (1, "")
    assert "Timed out after 0.5 s" in done.stderr
    assert tab.eval("1", timeout=20) == 1


def test_a_timeout_also_bounds_the_search_for_a_frame(at, tab):
    tab.eval("setTimeout(() => alert())")
    eventually(tab.target.documents().obstacle)
    assert "Timed out after 0.2 s" in run(*at, "eval", "--frame", "side", "--timeout", "200ms", "1").stderr


@pytest.mark.parametrize("interrupt", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_stops_the_script(at, tab, interrupt):
    code = "try { console.log('started'); await magic.sleep(1e6) } finally { window.cleaned = true }"
    with start(*at, "eval", code) as process:
        assert process.stderr.readline() == "[log] started\n"
        process.send_signal(interrupt)
        assert (process.communicate(), process.returncode) == (("", ""), 1)
    eventually(lambda: tab.eval("window.cleaned"))


def test_a_closed_stdout_prints_no_traceback(at):
    with start(*at, "eval", "'x'.repeat(1e6)") as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 1)


def test_safe_mode_and_frames(at, tab, site):
    inner = site.add("/inner", "<script>secret = 7</script>")
    tab.goto(site.add("/outer", f"<iframe name=side src={inner}></iframe>"))
    done = run(*at, "eval", "--frame", "side", "--safe", "secret", "[secret, typeof Math]")
    assert json.loads(done.stdout) == [7, "object"]
    assert run(*at, "eval", "--safe", "", "document.title").returncode == 2
