"""Faults that pass. Every operation in flight must come through them."""

import contextlib
import os
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import browser_magic as bm
from browser_magic import progress
from browser_magic.waiting import Deadline
from tests.faults.scene import SLOW, Scene, with_firefox
from tests.faults.work import DOWN, ECHO, UP, WAIT, Work, background, is_moving
from tests.support import UNIT, eventually


def open_dialog(scene):
    """Returns a function that answers it, as the user would."""
    opened = []
    scene.session.on("Page.javascriptDialogOpening", opened.append)
    scene.session.call("Page.enable", Deadline(WAIT))
    scene.peek("setTimeout(() => { window.answer = confirm('Sure?') })")
    eventually(lambda: opened)
    return lambda: scene.session.call("Page.handleJavaScriptDialog", Deadline(WAIT), accept=True)


@with_firefox
def test_a_dialog_a_spinning_page_and_a_hidden_tab_in_turn(scene):
    work = Work(tab := scene.tab())

    if scene.chrome:  # Nothing could answer it in Firefox.
        answer = open_dialog(scene)
        with pytest.raises(bm.Timeout, match="dialog|never will" if tab.name else "dialog"):
            tab.eval("window.late = true", timeout=0.2)
        answer()
        assert scene.peek("answer") is True

    # A request that blocks holds the page as a loop would, but costs nothing and ends when we say.
    scene.peek(
        "setTimeout(() => { const r = new XMLHttpRequest; r.open('GET', '/gate?own', false); r.send() })"
    )
    eventually(lambda: len(scene.site.seen("/gate")) == 3)
    with pytest.raises(bm.Timeout, match="busy|never will" if tab.name else "left alone"):
        tab.eval("window.late = true", timeout=0.2)

    scene.hide()
    scene.release()
    work.check_finishes()
    assert tab.eval("typeof late") == "undefined"
    eventually(lambda: tab.eval("document.visibilityState") == ("hidden" if tab.name else "visible"))
    work.bridge.close()
    work.check_history()


def test_a_dialog_that_was_open_before_we_attached(scene):
    answer = open_dialog(scene)
    tab = scene.tab()
    for start in (tab.eval, tab.bridge):
        with pytest.raises(bm.Timeout, match="dialog"):
            start("window.late = true", timeout=0.3)
    answer()
    assert tab.eval("[answer, typeof late]", timeout=WAIT) == [True, "undefined"]
    assert tab.eval("Object.keys(window).filter(name => /^_[0-9a-f]{16}$/.test(name))") == []


def test_keep_awake_gives_a_background_tab_its_frames_until_we_leave(chrome):
    painted = "Promise.race([new Promise(requestAnimationFrame).then(() => true), magic.sleep(ms)])"
    with Scene(chrome, keep_awake=False) as scene:
        scene.hide()
        eventually(lambda: scene.peek("document.hidden"))
        assert scene.tab().eval(painted, {"ms": 200}) is None
        with bm.connect(chrome.endpoint) as browser:
            tab = browser.find(scene.window.id)
            assert tab.eval(painted, {"ms": WAIT * 1000}) is True
            tab.goto(scene.site.other_url)
            assert tab.eval(painted, {"ms": WAIT * 1000}) is True
        assert eventually(lambda: scene.peek("document.hidden"))


def test_a_full_disk_ends_only_the_feeds_that_need_more_of_it(scene, tmp_path):
    child, room = scene.child(), 1 << 20
    earlier = "\n" * (room - 1001)
    paths = {feed: tmp_path / feed for feed in ("bridge", "watch")}
    for path in paths.values():
        path.write_text(earlier)
    child.run(f"""
import resource, signal
signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, resource.RLIM_INFINITY))
watch = None if tab.name else tab.watch("/items", save={str(paths["watch"])!r})
script = "for await (const count of messages) for (let i = 0; i < count; i++) send(i)"
bridge, unsaved = tab.bridge(script, save={str(paths["bridge"])!r}), tab.bridge(script)
work = Work(tab)
bridge.send(1000)
unsaved.send(300_000)
""")
    scene.release()
    child.run("work.check_finishes(); [tab.fetch('/items?page=3') for _ in range(20)]")
    causes = {
        feed: f"Cannot save to {path}" for feed, path in paths.items() if child.run(f"answer = bool({feed})")
    }
    for feed, cause in {**causes, "unsaved": "The history's temporary file cannot grow"}.items():
        reason, error = child.run(f"answer = eventually(lambda: {feed}.reason), str({feed}.error)")
        assert (reason, error[: len(cause)]) == ("limit reached", cause)
    assert child.run("answer = list(bridge.messages)") == list(range(1000))
    assert paths["bridge"].read_text().removeprefix(earlier) == "".join(f"{n}\n" for n in range(277))
    kept = child.run("answer = list(unsaved.messages)")
    assert (len(kept) > 100_000, kept == list(range(len(kept)))) == (True, True)


@pytest.fixture
def interrupt_when():
    """Press Ctrl-C once the condition holds. The list that it gives then has the time."""
    threads = []

    def arrange(condition):
        pressed = []

        def press():
            eventually(condition)
            pressed.append(time.monotonic())
            os.kill(os.getpid(), signal.SIGINT)

        threads.append(threading.Thread(target=press))
        threads[-1].start()
        return pressed

    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield arrange
    for thread in threads:
        thread.join()
    signal.signal(signal.SIGINT, usual)


@with_firefox
def test_an_interrupt_stops_only_the_call_that_it_meets(scene, interrupt_when, monkeypatch):
    work, shown = Work(tab := scene.tab(), transfers=False), []
    ours = threading.current_thread()
    monkeypatch.setattr(
        progress, "new_line", lambda: shown.append if threading.current_thread() is ours else len
    )
    transfers = {
        UP: lambda: tab.eval("window.late = data.length", {"data": bytes(UP)}),
        DOWN: lambda: tab.eval(f"new ArrayBuffer({DOWN})"),
    }
    for size, transfer in transfers.items():
        shown.clear()
        scene.line.rate = SLOW
        pressed = interrupt_when(
            lambda size=size: is_moving(tab, size) and f"{size / 2**20:.0f} MB" in str(shown)
        )
        with pytest.raises(KeyboardInterrupt) as caught:
            transfer()
        assert time.monotonic() - pressed[0] < 3 * UNIT
        assert not hasattr(caught.value, "__notes__")
        assert (shown[0].startswith("Transferring: "), shown[-1]) == (True, "")
        scene.line.rate = None
        assert tab.eval("typeof late", timeout=WAIT) == "undefined"

    interrupt_when(lambda: len(scene.site.seen("/items")) == 4)
    with pytest.raises(KeyboardInterrupt) as caught:
        tab.fetch("/items?page=1&second", items="items", page="page")
    assert caught.value.partial == [1]
    work.watch = None
    scene.release()
    work.check_finishes()
    assert tab.eval("typeof late") == "undefined"


@with_firefox
@pytest.mark.parametrize("way", ["down", "up"])
def test_a_transfer_that_is_given_up_stops(scene, way):
    tab, size = scene.tab(), 60_000_000
    arguments = [f"new ArrayBuffer({size})"] if way == "down" else ["0", {"data": bytes(size)}]
    evaluation = background(tab.eval, *arguments)
    eventually(lambda: is_moving(tab, size))
    (run,) = tab.runtime(Deadline(WAIT)).runs.values()
    run.stop()
    scene.release()
    assert (evaluation.exception(WAIT).reason, tab.eval("1")) == ("stopped", 1)
    assert scene.line.carried < size / 2
    assert tab.eval("new Uint8Array(2e7).fill(7).buffer") == b"\7" * 20_000_000


# Python ignores an interrupt that lands in a weak reference's callback.
@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_an_interrupt_at_any_point_of_a_busy_loop_breaks_nothing(scene):
    scene.release()
    tab = scene.tab()
    bridge = tab.bridge("let count = 0; for await (const m of messages) m.ask ? magic.reply(count) : count++")
    usual = [signal.signal(signal.SIGINT, signal.default_int_handler)]
    pressed = []
    usual.append(
        signal.signal(signal.SIGVTALRM, lambda *_: pressed.append(1) or signal.raise_signal(signal.SIGINT))
    )

    # A function: from Python 3.13 an interrupt at the end of a loop's body escapes a `with` around it.
    def work_until_pressed(turn, sent):
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.001)
        while len(pressed) == turn:
            bridge.send(b"binary" if turn % 3 == 1 else 0)
            sent[0] += 1
            if turn % 3 == 2:
                tab.eval("1")

    try:
        for turn in range(90):
            sent = [0]
            before = bridge.ask({"ask": True}, WAIT)
            with contextlib.suppress(KeyboardInterrupt):
                work_until_pressed(turn, sent)
            assert bridge.ask({"ask": True}, WAIT) - before in (sent[0], sent[0] + 1)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGINT, usual[0])
        signal.signal(signal.SIGVTALRM, usual[1])


def test_close_waits_for_a_backlog_that_is_moving(scene):
    """Each way takes longer than the two seconds of grace."""
    script = "try { for await (const m of messages) window.held = m } finally { send(held); send('last') }"
    bridge = scene.tab().bridge(script)
    scene.line.rate = 7_000_000
    bridge.send(data := os.urandom(20_000_000))
    bridge.close()
    assert (bridge.reason, bridge.error, len(bridge.messages)) == ("stopped", None, 2)
    assert (bytes(bridge.messages[0]) == data, bridge.messages[1]) == (True, "last")


def test_threads_of_two_processes_share_a_tab_without_mixing(scene):
    scene.release()
    code = f"""
from concurrent.futures import ThreadPoolExecutor
def use(key):
    with tab.bridge({ECHO!r}) as bridge:
        for turn in range(20):
            value = f"{{who}} {{key}} {{turn}}" * (20_000 if turn % 7 == 0 else 1)
            assert tab.eval("const own = value; await magic.sleep(0); own", {{"value": value}}) == value
            assert bridge.ask(value, WAIT) == value
    return len(bridge.messages)
tab.eval("const kept = who", {{"who": who}})
answer = list(ThreadPoolExecutor(4).map(use, range(4))), tab.eval("kept")
"""
    children = {who: scene.child() for who in ("one", "two")}
    with ThreadPoolExecutor() as pool:
        answers = pool.map(lambda who: children[who].run(f"who = {who!r}\n{code}"), children)
        assert list(answers) == [[[20] * 4, who] for who in children]
