"""python -m benchmarks.everywhere [INTERFACE ...]: each feature through each interface, at three sizes."""

import contextlib
import io
import json
import statistics
import subprocess
import sys
from functools import partial

from . import shapes
from .__main__ import duration
from .cases.hub import dialled_in
from .harness import Figure, Trial, run_figure, time_of

SIZES = (100, 10_000, 100_000)
STREAM = "for (const row of window.rows) send(row)"
PREPARE = """window.rows = (await (await fetch(url)).json()).items
    document.body.innerHTML = `<ul hidden>${rows.map(row => `<li>${row.seq}`).join('')}</ul>`; 0"""


def python(stage, rows, url):
    """Like each interface: for each feature, a function that does it and says whether the result is right."""
    tab = stage.tab
    return {
        "eval": lambda: tab.eval("window.rows") == rows,
        "DataFrame": lambda: len(tab.df("window.rows")) == len(rows),
        "input": lambda: tab.eval("given.length", {"given": rows}) == len(rows),
        "bridge": lambda: list(tab.bridge(STREAM)) == rows,
        "fetch": lambda: tab.fetch(url, items="items") == rows,
        "html": lambda: tab.html("ul").count("<li>") == len(rows),
        "inspect": lambda: "rows" in str(tab.inspect()),
    }


def debugging(stage, rows, url):
    tab = stage.tab
    link = "document.body.appendChild(Object.assign(document.createElement('a'), given)); 0"
    tab.eval(link, {"given": {"href": url, "download": "rows.json", "text": "Export"}})

    def watch():
        with tab.watch(url) as watched:
            tab.eval("void await (await fetch(url)).text()", {"url": url})
            return watched.recv(60).data["items"] == rows

    return python(stage, rows, url) | {
        "watch": watch,
        "download": lambda: json.load(tab.download("a", timeout=60))["items"] == rows,
        "screenshot": lambda: tab.screenshot().startswith(b"\x89PNG"),
    }


def magics(stage, rows, url):
    from IPython.core.interactiveshell import InteractiveShell

    shell = InteractiveShell.instance()
    shell.user_ns["rows"] = rows

    def run(cell):
        with contextlib.redirect_stdout(io.StringIO()):
            shell.run_cell(cell).raise_error()
        return shell.user_ns.get("x")

    run("%load_ext browser_magic")
    return {
        "eval": lambda: run("%%jseval -o x\nwindow.rows") == rows,
        "DataFrame": lambda: len(run("%%jseval -o x --df\nwindow.rows")) == len(rows),
        "input": lambda: run("%%jseval -i given=rows -o x\ngiven.length") == len(rows),
        "bridge": lambda: run(f"%%bridge x --wait\n{STREAM}").messages == rows,
        "fetch": lambda: run(f"%bfetch {url} --items items -o x") == rows,
        "html": lambda: run("x = %browser html ul").count("<li>") == len(rows),
    }


def command_line(stage, rows, url):
    from tests.support.cli import PROGRAM

    def run(*words):
        command = [PROGRAM, "--endpoint", stage.chrome.endpoint, *words]
        return subprocess.run(command, capture_output=True, check=True, stdin=subprocess.DEVNULL).stdout

    return {
        "eval": lambda: run("eval", "window.rows").count(b'"seq"') == len(rows),
        "bridge": lambda: run("bridge", STREAM).count(b'"seq"') == len(rows),
        "fetch": lambda: run("fetch", url, "--items", "items").count(b'"seq"') == len(rows),
        "html": lambda: run("html", "ul").count(b"<li>") == len(rows),
    }


def mcp(stage, rows, url):
    from tests.mcp.test_server import hosting

    if not hasattr(stage, "host"):
        stage.host = stage.stack.enter_context(hosting("--endpoint", stage.chrome.endpoint))
    return {
        "eval": lambda: '"seq":99,' in stage.host.text("eval", code="window.rows"),
        "fetch": lambda: '"seq":99,' in stage.host.text("fetch", url=url, items="items"),
        "html": lambda: "<li>99<" in stage.host.text("html", selector="ul"),
    }


def http(stage, rows, url):
    from tests.support.hub import begin

    return {"eval": lambda: begin("/eval", {"code": "window.rows"}).read().count(b'"seq"') == len(rows)}


def sweep(interface, stage):
    times = {}
    for size in SIZES:
        rows = shapes.rows_of(shapes.events, size)
        url = stage.site.add(f"/events-{size}", {"items": rows})
        stage.tab.eval(PREPARE, {"url": url})
        for feature, work in interface(stage, rows, url).items():
            rounds = [time_of(Trial(work, bool)) for _ in range(4)]
            times.setdefault(feature, []).append(statistics.median(rounds[1:]))
    return times


def sweep_dialled_in(interface, stage):
    return next(dialled_in(lambda _: [sweep(interface, stage)], stage))


INTERFACES = {
    "Python": partial(sweep, debugging),
    "magic": partial(sweep, magics),
    "CLI": partial(sweep, command_line),
    "MCP": partial(sweep, mcp),
    "HTTP": partial(sweep_dialled_in, http),
    "dial-in": partial(sweep_dialled_in, python),
}

if __name__ == "__main__":
    print(f"| Interface | Feature | {' | '.join(f'{size:,} records' for size in SIZES)} | Last step |")
    print("|---" * (len(SIZES) + 3) + "|")
    for name in sys.argv[1:] or INTERFACES:
        for feature, times in run_figure(Figure(name, INTERFACES[name], "")).items():
            cells = " | ".join(map(duration, times))
            print(f"| {name} | {feature} | {cells} | {times[-1] / times[-2]:.1f}x |", flush=True)
