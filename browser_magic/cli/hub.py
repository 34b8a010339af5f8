"""`serve`, `snippet` and `bus`."""

from __future__ import annotations

import contextlib
import itertools
import json
import os
import time
from typing import Any

import click

from .options import Shared, read_text
from .output import say, write, write_json, write_text


@click.command()
@click.option("--history", metavar="FILE", help="Keep the bus's log in this SQLite file, across restarts.")
@click.pass_obj
def serve(shared: Shared, history: str | None) -> None:
    """Run the hub: dial-in tabs, the HTTP API and the bus.

    It listens on 127.0.0.1, on --port (default 7331; 0 takes a free one), until Ctrl-C. Its address and token
    go to hub.json in BROWSER_MAGIC_HOME, where every other command finds them.
    """
    from ..backends.hub_client import DEFAULT_PORT, hub_file
    from ..hub.server import Hub

    port = DEFAULT_PORT if shared.port is None else shared.port
    with contextlib.suppress(KeyboardInterrupt), Hub(port, history) as hub:
        say(f"The hub is at {hub.url}; its token is in {hub_file()}.")
        say("Connect a page with `browser-magic snippet NAME`. Stop with Ctrl-C.")
        while True:
            time.sleep(3600)


@click.command()
@click.argument("name")
@click.option("--expose", metavar="A,B", multiple=True, help="The page's globals that scripts may see.")
@click.option("--full", is_flag=True, help="Let scripts see everything: the DOM, fetch, storage.")
@click.option("--bookmarklet", "form", flag_value="bookmarklet", help="Print it as a javascript: URL.")
@click.option("--token", "form", flag_value="token", help="Print only the page's token, for /connect.js.")
@click.pass_obj
def snippet(shared: Shared, name: str, expose: tuple[str, ...], full: bool, form: str | None) -> None:
    """Print a script that connects a page to the hub as NAME.

    Paste it into the page's console, in Chrome or Firefox; the tab is then `-t NAME`. Scripts run there in
    safe mode, seeing the standard built-ins and what --expose names, unless you give --full.
    """
    from ..hub import snippet as scripts

    if form == "token":
        write_text(scripts.page_token(name))
        return
    script = scripts.snippet(name, ",".join(expose), full, shared.port)
    write_text(scripts.bookmarklet(script) if form else script)


@click.group()
def bus() -> None:
    """Send and receive messages through the hub.

    A PAYLOAD is JSON, or text with --text; `-` reads it from stdin.
    """


def _message_parameters() -> list[click.Parameter]:
    return [
        click.Argument(["to"]),
        click.Argument(["type"]),
        click.Argument(["payload"], required=False),
        click.Option(
            ["--as", "sender"],
            metavar="NAME",
            default=lambda: f"shell-{os.getpid()}",
            help="Your name. Default: shell-PID.",
        ),
        click.Option(["--text"], is_flag=True, help="Take PAYLOAD as text, not as JSON."),
    ]


@bus.command(params=_message_parameters())
def send(to: str, type: str, payload: str | None, sender: str, text: bool) -> None:
    """Send a message to TO ('*' for everyone), and print its number."""
    from ..bus import Bus

    value = _payload(payload, text)
    with Bus(sender) as client:
        write_json(client.broadcast(type, value) if to == "*" else client.send(to, type, value))


@bus.command(params=_message_parameters())
@click.pass_obj
def ask(shared: Shared, to: str, type: str, payload: str | None, sender: str, text: bool) -> None:
    """Send a message to TO, and print the payload of its reply as JSON."""
    from ..bus import Bus

    value = _payload(payload, text)
    with Bus(sender) as client:
        write_json(client.ask(to, type, value, shared.seconds))


@bus.command()
@click.argument("name")
@click.option("--since", type=click.IntRange(0), metavar="SEQ", help="Start after this message, not at now.")
@click.option("--count", type=click.IntRange(1), metavar="N", help="Stop after N messages.")
@click.pass_obj
def listen(shared: Shared, name: str, since: int | None, count: int | None) -> None:
    """Print the messages for NAME, one JSON object to a line.

    It runs until Ctrl-C, --count or --timeout, and through restarts of the hub. A gap is reported on stderr.
    """
    from ..bus import Bus, Gap
    from ..waiting import Deadline

    deadline, printed = Deadline(shared.timeout), 0
    with Bus(name, since) as client:
        say(f"Listening as {name}.")
        while printed != count and deadline.left:
            try:
                for message in itertools.islice(client.messages(deadline.left), count and count - printed):
                    write(message.to_json() + b"\n")
                    printed += 1
            except Gap as gap:
                say(str(gap))
    if count and printed < count:
        raise deadline.missed(f"{count} messages", f"{printed} came.")


def _payload(given: str | None, as_text: bool) -> Any:
    text = read_text(given) if given == "-" else given
    try:
        return text if as_text or text is None else json.loads(text)
    except (ValueError, RecursionError) as error:
        raise click.UsageError(f"PAYLOAD is not JSON: {error}. For plain text, add --text.") from None
