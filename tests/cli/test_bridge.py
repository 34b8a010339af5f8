import json
import signal

import pytest

import browser_magic as bm
from browser_magic import demo, settings
from browser_magic.cli import lines
from tests.support import eventually
from tests.support.cli import run, start

READY = {"type": "ready"}
ECHO = "for await (const msg of messages) send(msg)"
CLEANS_UP = "try { send(1); for await (const m of messages); } finally { window.cleaned = true; send('bye') }"


def message(data):
    return {"type": "message", "data": data}


def closed(reason):
    return {"type": "closed", "data": reason}


def events(text):
    return [json.loads(line) for line in text.splitlines()]


def next_events(process, count):
    return [json.loads(process.stdout.readline()) for _ in range(count)]


def test_one_message_in_a_pipeline(at):
    code = "for await (const msg of messages) { send({doubled: msg.n * 2}); break; }"
    done = run(*at, "bridge", code, stdin='{"data":{"n":7}}\n')
    assert done.stdout.splitlines() == [
        '{"type":"ready"}',
        '{"type":"message","data":{"doubled":14}}',
        '{"type":"closed","data":"script ended"}',
    ]
    assert (done.returncode, done.stderr) == (0, "")


def test_queries_that_arrive_over_time(chrome, tab):
    code = "for await (const msg of messages) { send({rows: await window.appAPI.query(msg.sql)}) }"
    with demo.serve() as app:
        tab.goto(app.url)
        with start("--port", chrome.port, "bridge", "--target", tab.id, code) as process:
            assert next_events(process, 1) == [READY]
            for n in (1, 2):
                print(json.dumps({"data": {"sql": f"select {n} as n"}}), file=process.stdin)
                assert next_events(process, 1) == [message({"rows": [{"n": n}]})]
            print('{"type":"close"}', file=process.stdin)
            assert (events(process.stdout.read()), process.wait()) == ([closed("script ended")], 0)


def test_after_the_input_ends_the_script_takes_its_own_time(at):
    code = "for await (const ms of messages) { await magic.sleep(ms); send(ms) }; console.info('done')"
    done = run(*at, "bridge", code, stdin='{"data":2300}\n{"data":1}')
    assert events(done.stdout) == [READY, message(2300), message(1), closed("script ended")]
    assert done.stderr == "[info] done\n"


def test_untidy_input_is_read_and_bad_lines_are_skipped(at, tmp_path):
    (tmp_path / "echo.js").write_bytes(f"\ufeff\r\n{ECHO}\r\n".encode())
    big = "é" * (1 << 20)
    good = (
        f'\ufeff{{"data":1}}\r\n\r\n  \n{{"data":"{big}"}}\r\n{{"type":"message","data":{2**64}}}\n'.encode()
    )
    bad = b'{"data":\n[1]\n{"n":1}\n{"type":"other","data":1}\n{"data":"\xfc"}\n' + b"[" * 9999 + b"\n"
    deep = b'{"data":' + b"[" * 600 + b"]" * 600 + b"}\n"
    done = run(*at, "bridge", "-f", tmp_path / "echo.js", stdin=good + bad + deep + b'{"data":null}')
    assert events(done.stdout) == [READY, *map(message, [1, big, 2**64, None]), closed("script ended")]
    numbers = [line.partition(b" was skipped")[0] for line in done.stderr.splitlines()]
    assert numbers == [b"Line %d" % number for number in range(6, 13)]
    assert done.returncode == 0


def test_a_line_past_the_value_limit_is_skipped_whole(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(settings, "MAX_VALUE_BYTES", 20)
    (tmp_path / "input").write_text('{"data":"' + "x" * 90 + '"}\n{"data":2}\n')
    sent = []
    with (tmp_path / "input").open() as file:
        lines.read_messages(file.fileno(), sent.append)
    assert sent == [2]
    assert capsys.readouterr().err.startswith("Line 1 was skipped: it is longer than")


def test_a_slow_reader_loses_nothing(at, tab):
    with start(*at, "bridge", f"{ECHO}; window.done = true") as process:
        process.stdin.write("".join(f'{{"data":{n}}}\n' for n in range(50_000)))
        process.stdin.close()
        eventually(lambda: tab.eval("window.done"))
        assert events(process.stdout.read()) == [READY, *map(message, range(50_000)), closed("script ended")]


def test_it_ends_when_the_script_returns_unless_kept_open(at):
    code = "setTimeout(() => { send('late'); magic.close() }, 300)"
    assert events(run(*at, "bridge", code).stdout) == [READY, closed("script ended")]
    kept = run(*at, "bridge", "--keep-open", code)
    assert events(kept.stdout) == [READY, message("late"), closed("script ended")]


def test_a_throw_follows_the_earlier_messages_and_exits_2(at):
    done = run(*at, "bridge", "send(1); await null; throw new Error('no')")
    ready, first, error, last = events(done.stdout)
    assert (ready, first, last, done.returncode) == (READY, message(1), closed("script error"), 2)
    assert (error["type"], error["error"]) == ("error", "no")
    assert error["stack"].startswith("Error: no\n    at ")


def test_a_syntax_error_is_reported_while_stdin_is_still_open(at):
    with start(*at, "bridge", "for await (") as process:
        error, last = events(process.stdout.read())
        assert (error["type"], last, process.wait()) == ("error", closed("script error"), 2)
        assert error["stack"].startswith("SyntaxError")


def test_a_message_that_json_cannot_hold_is_an_error_in_its_place(at):
    done = run(*at, "bridge", "const loop = []; loop.push(loop); send(1); send(loop); send(2)")
    _, first, error, second, last = events(done.stdout)
    assert (first, second, last, done.returncode) == (message(1), message(2), closed("script ended"), 1)
    assert "contains itself" in error["error"]


@pytest.mark.parametrize("interrupt", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_lets_the_script_clean_up(at, interrupt):
    with start(*at, "bridge", CLEANS_UP) as process:
        assert next_events(process, 2) == [READY, message(1)]
        process.send_signal(interrupt)
        assert events(process.stdout.read()) == [message("bye"), closed("stopped")]
        assert (process.stderr.read(), process.wait()) == ("", 1)


def test_a_signal_and_its_echo_count_once_and_a_later_one_ends_a_stuck_writer(at, tab):
    code = "send('x'.repeat(1e6)); for await (const m of messages); window.cleaned = true"
    for reads_on in (True, False):
        with start(*at, "bridge", code) as process:
            assert next_events(process, 1) == [READY]
            process.send_signal(signal.SIGINT)
            process.send_signal(signal.SIGTERM)
            eventually(lambda: tab.eval("window.cleaned && delete window.cleaned"))
            if reads_on:
                assert events(process.stdout.read()) == [message("x" * 10**6), closed("stopped")]
            else:
                eventually(lambda: process.terminate() or process.poll() is not None)
            assert process.stderr.read() == ""


@pytest.mark.parametrize("noise", ["", "setInterval(() => send('x'.repeat(1e4)));"])
def test_a_closed_stdout_stops_a_quiet_or_a_busy_script(at, tab, noise):
    with start(*at, "bridge", noise + CLEANS_UP) as process:
        assert next_events(process, 2) == [READY, message(1)]
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == ("", 1)
    assert tab.eval("window.cleaned") is True


def test_a_timeout_stops_the_script(at):
    with start(*at, "bridge", "--timeout", "3s", CLEANS_UP) as process:
        assert events(process.stdout.read()) == [READY, message(1), message("bye"), closed("stopped")]
        assert process.stderr.read().startswith("Error: Timed out after 3 s")
        assert process.wait() == 1


@pytest.mark.parametrize("reason", ["navigated", "tab closed", "tab crashed"])
def test_the_end_of_the_page_is_reported(at, tab, site, reason):
    with start(*at, "bridge", ECHO) as process:
        assert next_events(process, 1) == [READY]
        if reason == "navigated":
            tab.goto(site.other_url)
        elif reason == "tab closed":
            tab.close()
        else:
            with pytest.raises(bm.Closed, match=reason):
                tab.cdp.Page.crash()
        assert (events(process.stdout.read()), process.wait()) == ([closed(reason)], 1)


def test_a_killed_browser_is_reported(own_chrome):
    with start("--port", own_chrome.port, "bridge", ECHO) as process:
        assert next_events(process, 1) == [READY]
        own_chrome.kill()
        assert (events(process.stdout.read()), process.wait()) == ([closed("browser disconnected")], 1)
