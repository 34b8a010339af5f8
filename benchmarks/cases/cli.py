"""The command line, as a real process."""

import json
import subprocess
import sys
import time

from tests.support.cli import PROGRAM

from ..harness import Figure, Race, Trial
from .calls import ECHO, burst, echoes, messages, ours_echo

MESSAGES = 500_000

PLAYWRIGHT_ONE_SHOT = """
import json, sys
from playwright.sync_api import sync_playwright

with sync_playwright() as playwright:
    page = playwright.chromium.connect_over_cdp(sys.argv[1]).contexts[0].pages[0]
    print(json.dumps(page.evaluate("1")))
"""


def one_shot(*command):
    return Trial(lambda: subprocess.run(command, capture_output=True).stdout, b"1\n".__eq__)


def ours_one_shot(stage):
    yield one_shot(PROGRAM, "--endpoint", stage.chrome.endpoint, "eval", "1")


def playwright_one_shot(stage):
    yield one_shot(sys.executable, "-c", PLAYWRIGHT_ONE_SHOT, stage.chrome.endpoint)


def python_alone(_):
    yield one_shot(sys.executable, "-c", "print(1)")


def bridge(stage, code):
    """A started bridge, on the same kind of page as the Python API's."""
    command = [PROGRAM, "--endpoint", stage.chrome.endpoint, "-t", stage.tab.id, "bridge", code]
    stage.browser.close()
    process = stage.stack.enter_context(
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    )
    assert process.stdout.readline() == b'{"type":"ready"}\n'
    return process


def line_of(value):
    return json.dumps({"data": value}).encode() + b"\n"


def rate(process, stdin, expected):
    """Messages a second, up to the exit of the process."""
    start = time.perf_counter()
    stdout, _ = process.communicate(stdin)
    seconds = time.perf_counter() - start
    assert [json.loads(line)["data"] for line in stdout.splitlines()] == [*expected, "script ended"]
    return MESSAGES / seconds


def rate_out(stage):
    return rate(bridge(stage, f"await messages.next(); {burst(MESSAGES)}"), line_of("go"), messages(MESSAGES))


def rate_in(stage):
    code = "let n = 0; for await (const m of messages) if (m.i === n) n++; send(n)"
    return rate(bridge(stage, code), b"".join(map(line_of, messages(MESSAGES))), [MESSAGES])


def ours_line_echo(stage):
    process = bridge(stage, ECHO)

    def echo(value):
        process.stdin.write(line_of(value))
        process.stdin.flush()
        return json.loads(process.stdout.readline())["data"]

    yield echoes(echo)


CASES = [
    Race(
        "`browser-magic eval 1`, start to exit",
        ours_one_shot,
        playwright_one_shot,
        "Playwright",
        3,
        python_alone,
    ),
    Figure("`browser-magic bridge`, small messages out", rate_out, "{:,.0f} a second", at_least=100_000),
    Figure("`browser-magic bridge`, small messages in", rate_in, "{:,.0f} a second", at_least=100_000),
    Race("`browser-magic bridge`, one line's echo", ours_line_echo, ours_echo, "Python API", 0.5, rounds=15),
]
