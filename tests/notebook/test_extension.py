import subprocess
import sys

import psutil

from browser_magic.notebook import extension  # noqa: F401
from browser_magic.notebook.commands import COMMANDS, resolve
from tests.support import eventually

HEAVY = "{'pandas', 'numpy', 'aiohttp', 'websocket', 'tree_sitter', 'pychrome'}"


def test_importing_loads_nothing_heavy():
    code = f"import sys, browser_magic; print(({HEAVY} | {{'IPython'}}) & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_loading_is_light_and_reloading_leaks_nothing(own_kernel, chrome, tab):
    kernel = own_kernel
    process = psutil.Process(kernel.manager.provisioner.pid)

    def sockets():
        return [each for each in process.net_connections() if each.raddr and each.raddr.port == chrome.port]

    state = (
        "print(sorted(t.name for t in threading.enumerate() if 'browser_magic' in t.name),"
        "len(ip.configurables),"
        "[len(c) for c in (ip.Completer.custom_matchers, *ip.events.callbacks.values())])"
    )
    kernel.run("import sys, threading; ip = get_ipython()")
    assert kernel.run("%load_ext browser_magic").outputs == []
    assert kernel.complete("%%jseval\ndocum") == ["%%jseval\ndocum"]
    assert kernel.run(f"{HEAVY} & set(sys.modules)").text == "set()"
    assert sockets() == []
    before = kernel.run(state).text

    for _ in range(2):
        card = kernel.run(
            f"%%bridge b -t {tab.id} --on id\nfor await (const m of messages);\n"
            "window.ends = (window.ends ?? 0) + 1"
        )
        kernel.run("%load_ext browser_magic")
        assert kernel.run("b.closed").text == "False"
        assert len(sockets()) == 1
        kernel.run("%reload_ext browser_magic")
        assert "○ stopped" in card.text
    assert tab.eval("ends") == 2
    eventually(lambda: kernel.run(state).text == before and not sockets())
    kernel.run("%unload_ext browser_magic")
    assert "not found" in kernel.attempt("%jseval 1").text


def test_help_shows_every_option_and_an_example_that_parses(kernel):
    for title, command in COMMANDS.items():
        if " " in title:
            shown = kernel.run(f"{title} --help").text
        else:
            shown = kernel.reply_to(kernel.start(f"{title}?").id)["payload"][0]["data"]["text/plain"]
        assert all(flag in shown for flag in command.syntax.options), title
        assert command.summary
        assert command.summary in shown
        (example, *_) = (line for line in command.example.splitlines() if title in line)
        assert example in shown
        magic, _, line = example[example.index("%") :].partition(" ")
        found, line = resolve(magic, line)
        assert found is command
        found.syntax.parse(line, str)
