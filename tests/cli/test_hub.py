import json
import signal
import socket

import pytest

import browser_magic as bm
from browser_magic.backends.hub_client import HubAddress
from browser_magic.hub.snippet import page_token
from tests.support.cli import run, start
from tests.support.hub import HubProcess, call


@pytest.fixture
def ann():
    with bm.Hub(0), bm.Bus("ann") as bus:
        yield bus


def test_serve_prints_no_token_refuses_a_second_and_stops_cleanly(home):
    with HubProcess() as hub:
        token = HubAddress.read().token
        call("/tabs")
        second = run("serve", "--port", 0)
        assert (second.returncode, f"already running at http://127.0.0.1:{hub.port}" in second.stderr) == (
            1,
            True,
        )
        hub.process.send_signal(signal.SIGTERM)
        printed = hub.greeting + hub.process.stdout.read()
        assert hub.process.wait() == 0
    assert token not in printed
    assert "Traceback" not in printed
    assert not (home / "hub.json").exists()


def test_serve_on_a_port_in_use_says_what_to_do():
    with socket.create_server(("127.0.0.1", 0)) as other:
        done = run("serve", "--port", other.getsockname()[1])
    assert (done.returncode, done.stderr.splitlines()[-1]) == (1, "Choose another with --port.")


@pytest.mark.usefixtures("ann")
def test_snippet_holds_the_pages_token_and_not_the_control_token():
    script = run("snippet", "app", "--expose", "a,b").stdout
    assert script == bm.snippet("app", ["a", "b"]) + "\n"
    assert HubAddress.read().token not in script
    assert run("snippet", "app", "--token").stdout.strip() == page_token("app")
    assert page_token("app") in script
    for options, problem in [
        (["--expose", "a.b"], "'a.b' is not one"),
        (["--expose", "a", "--full"], "either"),
    ]:
        assert problem in run("snippet", "app", *options).stderr


def test_eval_reaches_a_dialled_in_tab_with_no_debugging_port(dialler, site):
    with dialler.page(site, full=True) as tab:
        assert run("eval", "-t", tab.name, "document.title").stdout == '"Test page"\n'


def test_send_ask_and_listen(ann):
    ann.on("echo", lambda message: ann.reply(message, [message.sender, message.payload]))
    asked = run(
        "bus", "ask", "ann", "echo", "-", "--as", "me", stdin='\ufeff{"id":\r\n18446744073709551617}\r\n'
    )
    assert json.loads(asked.stdout) == ["me", {"id": 2**64 + 1}]
    with start("bus", "listen", "bob", "--count", 2) as listener:
        assert listener.stderr.readline() == "Listening as bob.\n"
        assert run("bus", "send", "bob", "note", "{not json}", "--text").stdout == "3\n"
        run("bus", "send", "*", "news")
        messages = [json.loads(line) for line in listener.stdout]
        assert listener.wait() == 0
    assert [(m["to"], m["type"], m["payload"]) for m in messages] == [
        ("bob", "note", "{not json}"),
        (None, "news", None),
    ]


@pytest.mark.usefixtures("ann")
@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (["send", "bob", "t", "plain words"], "add --text"),
        (["ask", "nobody", "t", "--timeout", "50ms"], "an answer from nobody"),
        (["listen", "bob", "--count", "1", "--timeout", "50ms"], "0 came"),
    ],
)
def test_a_bus_command_that_fails_says_why(arguments, problem):
    done = run("bus", *arguments)
    assert (done.returncode, done.stdout, problem in done.stderr) == (1, "", True)
