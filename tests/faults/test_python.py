"""What befalls Python itself. These cases are mostly waiting, so they run side by side."""

import contextlib
import functools
import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

import browser_magic as bm
from tests.faults.scene import Scene
from tests.faults.work import ECHO, WAIT
from tests.support import UNIT, Response, eventually
from tests.support.hub import HubProcess
from tests.support.kernel import Kernel

#: Calls through `PyDLL` keep the GIL.
HOLD_THE_GIL = "import ctypes; ctypes.PyDLL(None).sleep({})"
PAST_THE_WATCHDOG = 9
SANDBOX = {"Content-Security-Policy": "sandbox allow-scripts"}

IN_A_FORK = """
import os, signal
def refusals():
    calls = [bridge.recv, bridge.wait, lambda: list(bridge), lambda: bridge.send(1), lambda: bridge.ask(1)]
    if not tab.name:
        calls += [lambda: tab.eval("1"), lambda: tab.goto("about:blank"), work.watch.recv]
    for call in calls:
        try:
            yield f"gave {call()}"
        except bm.Closed as error:
            yield str(error)
    bridge.close()
    tab.detach()
bridge, (reading, writing) = work.bridge, os.pipe()
if not os.fork():
    try:
        os.write(writing, "\\n".join({*refusals(), str(reach(ADDRESS).eval("'its own works'"))}).encode())
    finally:
        os.close(writing)
        signal.pause()
os.close(writing)
answer = sorted(open(reading).read().splitlines())
"""


def check_cleaned_up(scene, since, what):
    seconds = eventually(lambda: scene.peek("window.cleanedAt")) / 1000 - since
    print(f"{scene.address[0]} scene, {what}: `finally` ran after {seconds:.1f} s")
    assert 0 < seconds < 8 * UNIT
    eventually(scene.is_still)
    assert scene.peek("frames.length") == 0


def working_child(scene):
    child = scene.child()
    child.run(f"ADDRESS = {scene.address!r}; work = Work(tab)")
    return child


def holds_the_gil(scene):
    child = working_child(scene)
    child.run(HOLD_THE_GIL.format(30))
    scene.release()
    child.run("work.check_finishes()")


def is_stopped_then_forks_then_is_killed(scene):
    child = working_child(scene)
    child.process.send_signal(signal.SIGSTOP)
    time.sleep(PAST_THE_WATCHDOG)
    child.process.send_signal(signal.SIGCONT)

    refusal, own = child.run(IN_A_FORK)
    assert (refusal.startswith("In a forked process"), own) == (True, "its own works")
    scene.release()
    child.run("work.check_finishes()")

    killed = time.time()
    child.process.kill()
    check_cleaned_up(scene, killed, "killed, with a fork alive")


def is_killed_behind_another_tab(scene):
    child = working_child(scene)
    scene.hide()
    scene.line.rate = None
    killed = time.time()
    child.process.kill()
    eventually(lambda: scene.peek("document.hidden"))
    check_cleaned_up(scene, killed, "killed, in a hidden tab")


def is_silent_on_a_sandboxed_page(scene):
    child = scene.child()
    child.run(f"bridge = tab.bridge({ECHO!r}); time.sleep({PAST_THE_WATCHDOG}); assert bridge.ask(1) == 1")
    child.run(HOLD_THE_GIL.format(PAST_THE_WATCHDOG))
    assert child.run("answer = tab.eval('1', timeout=WAIT)") == 1
    reason, note = child.run("answer = bridge.reason, bridge.notes.tail(1)[0][2].text")
    assert (reason, "Python was silent for 6 s" in note) == ("stopped", True)


def is_silent_on_a_page_that_is_not_html(scene):
    svg = Response("<svg xmlns='http://www.w3.org/2000/svg'/>", headers={"Content-Type": "image/svg+xml"})
    scene.window.goto(scene.site.add("/picture", svg))
    child = scene.child()
    child.run(f"bridge = tab.bridge({ECHO!r}); {HOLD_THE_GIL.format(PAST_THE_WATCHDOG)}")
    assert child.run("answer = bridge.ask(1, WAIT)") == 1


def is_a_kernel_that_restarts(folder, scene):
    prelude = f"import sys; sys.path[:0] = {sys.path!r}; from tests.faults.work import *"
    attach = f"{prelude}\ntab = reach({scene.address!r})"
    with Kernel(folder) as kernel:
        kernel.run(f"{attach}\nwork = Work(tab); tab.eval('const kept = 1')")
        scene.line.rate = None
        kernel.manager.restart_kernel()
        restarted = time.time()
        kernel.client.wait_for_ready(WAIT)
        assert kernel.run(f"{attach}\ntab.eval('typeof kept')").text == "'undefined'"
        assert eventually(lambda: scene.peek("window.cleanedAt")) / 1000 - restarted < 8 * UNIT
        eventually(scene.is_still)


def serves_the_hub_forks_and_is_killed(home, scene):
    child = scene.child()
    page = child.run(f"""
from tests.support.dialin import dialling_page
os.environ["BROWSER_MAGIC_HOME"] = {str(home)!r}
hub = bm.Hub(0)
answer = dialling_page(hub, "own", full=True)""")
    scene.window.goto(scene.site.add("/own", f"{page}<script>var pulses</script>"))
    script = f"try {{ {ECHO} }} finally {{ window.cleanedAt = Date.now() }}"
    child.run(f"""
eventually(bm.browser.DialledIn().tabs)
bridge = bm.connect().tab("own").bridge({script!r})
os.fork() or time.sleep(120)""")
    killed = time.time()
    child.process.kill()
    check_cleaned_up(scene, killed, "killed with its hub, with a fork alive")


def test_ask_keeps_its_timeout_while_the_hub_is_stopped():
    with HubProcess() as hub, bm.Bus("asker") as asker, bm.Bus("other") as other:
        asker.send("other", "first")
        hub.process.send_signal(signal.SIGSTOP)
        os.waitpid(hub.process.pid, os.WUNTRACED)  # A signal takes effect in its own time.
        with pytest.raises(bm.Timeout, match="waiting for the hub"):
            asker.ask("nobody", "question", timeout=0.3)
        hub.process.send_signal(signal.SIGCONT)
        asker.send("other", "second")
        assert [next(iter(other)).type for _ in range(2)] == ["first", "second"]


@pytest.mark.timeout(240 * UNIT)
def test_a_silent_python_is_waited_for_and_a_dead_one_is_cleaned_up_after(chrome, tmp_path_factory):
    folder = functools.partial(tmp_path_factory.mktemp, "python")
    with bm.Hub(0) as hub, contextlib.ExitStack() as scenes:
        on_both = [holds_the_gil, is_stopped_then_forks_then_is_killed]
        cases = [(case, {"hub": each}) for case in on_both for each in (None, hub)]
        cases += [
            (is_silent_on_a_sandboxed_page, {"headers": SANDBOX}),
            (is_silent_on_a_page_that_is_not_html, {}),
            (is_killed_behind_another_tab, {}),
            (is_killed_behind_another_tab, {"hub": hub}),
            (functools.partial(is_a_kernel_that_restarts, folder()), {}),
            (functools.partial(serves_the_hub_forks_and_is_killed, folder()), {}),
        ]
        pool, futures = ThreadPoolExecutor(len(cases)), []
        for case, options in cases:
            futures.append(pool.submit(case, scenes.enter_context(Scene(chrome, **options))))
        pool.shutdown()
    if failures := [error for future in futures if (error := future.exception())]:
        raise ExceptionGroup("Some cases failed", failures)
