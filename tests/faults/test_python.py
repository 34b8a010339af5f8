"""What befalls Python itself. These cases are mostly waiting, so they run side by side."""

import contextlib
import functools
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.faults.scene import SLOW, FirefoxScene, Scene
from tests.faults.work import ECHO, WAIT
from tests.support import UNIT, Response, eventually
from tests.support.kernel import Kernel

#: Calls through `PyDLL` keep the GIL.
HOLD_THE_GIL = "import ctypes; ctypes.PyDLL(None).sleep({})"
PAST_THE_WATCHDOG = 9
SANDBOX = {"Content-Security-Policy": "sandbox allow-scripts"}

#: Each call that a cell can be blocked in, and how another thread knows that it is.
INTERRUPTED = {
    "tab.eval(\"await fetch('/gate?late'); window.late = true\")": "work.held() == 4",
    "work.bridge.ask('more')": "work.held() == 5",
    "tab.fetch('/items?page=1&second', items='items', page='page')": "work.held() == 6",
    "work.bridge.wait()": "True",
    "(work.watch or work.bridge).wait(10**9)": "True",
    "tab.eval(f'new ArrayBuffer({DOWN})')": "is_moving(tab, DOWN)",
    "tab.eval('window.late = data.length', {'data': bytes(UP)})": "is_moving(tab, UP)",
}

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


def is_a_kernel_that_is_interrupted_and_then_restarts(folder, scene):
    prelude = f"import sys; sys.path[:0] = {sys.path!r}; from tests.faults.work import *"
    attach = f"{prelude}\ntab = reach({scene.address!r})"
    with Kernel(folder) as kernel:
        kernel.run(f"{attach}\ntab.eval('const kept = 1'); work = Work(tab, transfers=False)")
        for call, is_under_way in INTERRUPTED.items():
            cell = kernel.start(f"announce(lambda: {is_under_way}); {call}")
            kernel.until(lambda cell=cell: "under way" in cell.text or cell.done)
            kernel.manager.interrupt_kernel()
            kernel.until(lambda cell=cell: cell.done)
            assert (call, cell.error) == (call, "KeyboardInterrupt")
        scene.release()
        kernel.run("work.watch = None; work.check_finishes()")
        assert kernel.run("tab.eval('[kept, typeof late]')").text == "[1, 'undefined']"

        scene.line.rate = SLOW
        kernel.run("work.start_transfers()")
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


@pytest.mark.timeout(240 * UNIT)
def test_a_silent_python_is_waited_for_and_a_dead_one_is_cleaned_up_after(
    chrome, diallers, tmp_path_factory, monkeypatch
):
    folder, firefox = functools.partial(tmp_path_factory.mktemp, "python"), diallers("firefox")
    monkeypatch.setenv("BROWSER_MAGIC_HOME", str(firefox.home))
    cdp, dial_in = functools.partial(Scene, chrome), functools.partial(Scene, chrome, firefox.hub)
    in_firefox = functools.partial(FirefoxScene, firefox)
    cases = [
        (holds_the_gil, cdp),
        (holds_the_gil, dial_in),
        *((is_stopped_then_forks_then_is_killed, stage) for stage in (cdp, dial_in, in_firefox)),
        *(
            (functools.partial(is_a_kernel_that_is_interrupted_and_then_restarts, folder()), stage)
            for stage in (cdp, dial_in)
        ),
        (is_silent_on_a_sandboxed_page, functools.partial(cdp, headers=SANDBOX)),
        (is_silent_on_a_page_that_is_not_html, cdp),
        (is_killed_behind_another_tab, cdp),
        (is_killed_behind_another_tab, dial_in),
        (functools.partial(serves_the_hub_forks_and_is_killed, folder()), cdp),
    ]
    with contextlib.ExitStack() as scenes:
        pool = ThreadPoolExecutor(len(cases))
        futures = [pool.submit(case, scenes.enter_context(stage())) for case, stage in cases]
        pool.shutdown()
    if failures := [error for future in futures if (error := future.exception())]:
        raise ExceptionGroup("Some cases failed", failures)
