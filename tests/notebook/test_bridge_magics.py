import json
import time

ECHO = "for await (const m of messages) send(m)"
TICKS = "let n = 0; setInterval(() => send({n: n++, kind: 'tick'}), 50)"


def test_an_answer_appears_under_the_bridges_cell(kernel):
    card = kernel.run(f"%%bridge echo\n{ECHO}")
    assert card.text.startswith("● live  echo  Test page")
    sender = kernel.run('x = 1\n%bsend "{7} ${x}"  # a comment')
    kernel.run('%%bsend\n{"ok": true,\n "none": null, "x": x}\n')
    kernel.until(lambda: "2 messages" in card.text)
    assert "  {7} ${x}\n" in card.text
    assert "{'ok': True, 'none': None, 'x': 1}" in card.text
    assert sender.outputs == []
    assert kernel.run("answer = %bsend --reply [x, false]\nanswer").text == "[1, False]"
    assert kernel.run(r'%bsend --reply ["a\/b", "\ud83d\ude00", null]').text == "['a/b', '😀', None]"


def test_messages_stream_in_while_other_cells_sleep_compute_and_capture(kernel):
    card = kernel.run(f"%%bridge ticks\n{TICKS}")
    enough = kernel.folder / "enough updates"
    wait = f"import os\nwhile not os.path.exists({enough.name!r}): "
    for code in (f"{wait}time.sleep(0.02)", f"{wait}sum(range(10**5))", f"%%capture\n{wait}time.sleep(0.02)"):
        before, started = card.updates, time.monotonic()
        other = kernel.start(code)
        kernel.until(lambda: card.updates >= before + 2)  # noqa: B023
        assert not other.done
        enough.touch()
        kernel.until(lambda: other.done)  # noqa: B023
        enough.unlink()
        assert card.updates - before <= 4 * (time.monotonic() - started) + 3
        assert other.outputs == []
    assert len(card.outputs) == 1
    assert ">kind</th>" in card.html
    assert "ticks.df() for all" in card.text
    assert kernel.run("%bstop").text.startswith("Stopped ticks")
    assert card.text.startswith("○ stopped")
    assert "live" not in card.html + card.text


def test_page_text_stays_text_and_the_url_loses_its_secrets(kernel, site):
    kernel.run(f"%browser goto {site.add('/p', '<title><i>Shop</i></title>')}?token=secret#secret")
    text = "<img src=x onerror=alert(1)> $20 now $17"
    card = kernel.run(f"%%bridge --wait\nsend('{text}'); send('x\\ud83d'); console.warn('<u>')")
    assert text in card.text
    assert "x\ufffd" in card.text
    assert "&lt;img src=x onerror=alert(1)&gt; $20 now $17" in card.html
    assert "mathjax_ignore" in card.html
    assert not any(bad in card.html for bad in ("<img", "<i>", "<u>", "secret"))


def test_running_a_cell_again_replaces_its_bridge(kernel):
    first = kernel.run(f"%%bridge\n{ECHO}")
    kernel.run(f"%%bridge\n{ECHO}")
    kernel.run(f"%%bridge named\n{ECHO}")
    kernel.run("old = named")
    kernel.run(f"%%bridge named\n{TICKS}")
    kernel.run(f"%%bridge\n{ECHO} // another cell")
    assert first.text.startswith("○ stopped  bridge1")
    assert kernel.run("old.reason, bridge1.closed, bridge2.closed").text == "('stopped', False, False)"
    rows = [row.split()[:3] for row in kernel.run("%bridges").text.splitlines()[1:]]
    assert rows == [[name, "●", "live"] for name in ("bridge1", "named", "bridge2")]
    assert "-b with one of: bridge1, named, bridge2" in kernel.attempt("%bsend 1").text
    assert "Did you mean named?" in kernel.attempt("%bsend -b nmaed 1").text
    assert kernel.run("%bsend -b bridge2 --reply 5").text == "5"


def test_an_edited_cell_is_the_same_cell_where_the_front_end_names_it(kernel):
    kernel.run(f"%%bridge\n{ECHO}", cell_id="one")
    kernel.run(f"%%bridge\n{ECHO}", cell_id="two")
    kernel.run("old = bridge1")
    kernel.run(f"%%bridge\n{ECHO} // edited", cell_id="one")
    assert kernel.run("old.reason, bridge1.closed, bridge2.closed").text == "('stopped', False, False)"


def test_an_unnamed_bridge_spares_the_users_variables(kernel):
    kernel.run("bridge1 = 'mine'")
    kernel.run("%%bridge --wait\nsend(1)")
    assert kernel.run("bridge1, bridge2.messages").text == "('mine', [1])"


def test_a_rerun_that_cannot_start_leaves_the_old_bridge_running(kernel):
    kernel.run(f"%%bridge echo\n{ECHO}")
    broken = kernel.attempt("%%bridge echo\nsend(1)\nsend(2 2)")
    assert broken.error == "ScriptError"
    assert "--> 2 send(2 2)" in broken.text
    assert kernel.attempt("%%bridge echo -i nope\nsend(1)").error == "UsageError"
    assert kernel.attempt("%%bridge echo -i x=object()\nsend(1)").error == "TransferError"
    assert kernel.attempt("%%bridge echo\nlet twice, twice").error == "ScriptError"
    assert kernel.run("%bsend --reply 3").text == "3"


def test_a_bridge_that_spins_can_be_replaced(kernel):
    first = kernel.run("%%bridge b\nfor (;;);")
    kernel.run(f"%%bridge b\n{ECHO}")
    assert first.text.startswith("○ stopped")
    assert kernel.run("%bsend --reply 3").text == "3"


def test_errors_and_logs_land_in_the_card(kernel):
    card = kernel.run(
        "%%bridge b\nconsole.log('hello'); setTimeout(() => null.late)\nfor await (const m of messages) m.x.y"
    )
    kernel.until(lambda: "'late'" in card.text)
    assert "hello" in card.text
    assert card.text.startswith("● live")
    kernel.run("%bsend {}")
    kernel.until(lambda: card.text.startswith("○ script error"))
    assert card.text.count("Cannot read properties of undefined (reading 'y')") == 1
    assert "line 2" in card.text
    assert "script error" in kernel.attempt("%bsend 1").text


def test_wait_on_keep_save_and_inputs(kernel):
    kernel.run("seen = []\ndef note(m):\n    time.sleep(0.1); seen.append(m); 1 / (3 - m)")
    card = kernel.run(
        "%%bridge b --wait --on note --keep 2 --save out.jsonl -i n=4\nfor (let i = 0; i < n; i++) send(i)"
    )
    assert card.text.startswith("○ script ended")
    assert kernel.run("seen, list(b.messages)").text == "([0, 1, 2, 3], [2, 3])"
    assert "ZeroDivisionError" in card.text
    assert [json.loads(line) for line in (kernel.folder / "out.jsonl").read_text().splitlines()] == [
        0,
        1,
        2,
        3,
    ]
    assert (
        kernel.attempt("%%bridge --wait\nawait magic.sleep(20); throw new Error('no')").error == "ScriptError"
    )


def test_a_callback_prints_under_its_bridge(kernel):
    card = kernel.run(f"%%bridge --on print\n{ECHO}")
    sender = kernel.run("%bsend 'printed'\nbridge1.wait(1)")
    kernel.until(lambda: any(output.get("text") == "printed\n" for output in card.outputs))
    assert sender.outputs == []


def test_interrupting_wait_stops_the_bridge(kernel):
    card = kernel.start(f"%%bridge --wait\n{TICKS}; {ECHO}")
    kernel.until(lambda: "tick" in card.text)
    kernel.manager.interrupt_kernel()
    kernel.until(lambda: card.done)
    assert card.text.startswith("○ stopped")


def test_a_file_restarts_after_navigation(kernel, site):
    (kernel.folder / "where.js").write_text(f"send(location.pathname)\n{ECHO}")
    lasting = kernel.run("%bridge lasting -f where.js --restart")
    plain = kernel.run("%bridge plain -f where.js")
    kernel.run(f"%browser goto {site.add('/next', '<title>Next</title>')}")
    kernel.until(lambda: plain.text.startswith("○ navigated") and "  /next\n" in lasting.text)
    assert lasting.text.startswith("● live")


def test_a_bridge_made_in_python_is_shown_listed_and_stopped(kernel):
    shown = kernel.run(f"mine = tab.bridge({ECHO!r})\nmine")
    again = kernel.run("%bridges mine")
    kernel.run("%bsend 'hi'")
    kernel.until(lambda: "  hi\n" in shown.text and "  hi\n" in again.text)
    assert "mine" in kernel.run("%bridges").text
    kernel.run("%bstop mine")
    assert kernel.run("mine.reason").text == "'stopped'"


def test_a_burst_makes_a_small_card(kernel):
    card = kernel.run("%%bridge --wait\nfor (let i = 0; i < 100000; i++) send(i); send('x'.repeat(1e6))")
    assert "○ script ended" in card.text
    assert "last 10 of 100,001" in card.text
    assert "  99999\n" in card.text
    assert len(card.html) < 10_000


def test_an_unnamed_cell_never_replaces_a_bridge_made_in_python(kernel):
    kernel.run(f"mine = [tab.bridge({ECHO!r})]")
    kernel.run(f"%%bridge\n{ECHO}")
    assert kernel.run("mine[0].closed").text == "False"
