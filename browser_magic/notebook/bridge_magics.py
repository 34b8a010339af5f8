"""`%%bridge`, and the magics that talk to, stop and list bridges."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..durations import seconds
from . import options
from .card import state_of
from .commands import Call, command
from .eval_magics import FILE, INPUTS, SAFE, code_of, inputs_of
from .markup import line, plural, table
from .syntax import Argument, Option, UsageError

if TYPE_CHECKING:
    from ..bridge import Bridge
    from ..feed import Feed
    from .workspace import Workspace


def _live_names(workspace: Workspace) -> list[str]:
    return list(workspace.feeds.live())


_BRIDGE = (
    Argument(
        "[NAME]",
        "the Python variable for the bridge; by default bridge1, bridge2, …",
        convert=options.variable,
    ),
    options.TAB,
    options.FRAME,
    INPUTS,
    FILE,
    Option("--on FUNC", "call this Python function with every message, in order", reads="python"),
    Option("--wait", "keep the cell running until the script has returned"),
    Option("--restart", "run the script again in each new page of the tab"),
    Option("--keep N", "keep only the last N messages", convert=options.count),
    Option("--save FILE", "append the messages to this JSON Lines file", choices="path"),
    SAFE,
    Option("--bus", "join the hub's bus as NAME: messages to NAME come in, and send broadcasts"),
)


@command("%%bridge", *_BRIDGE, example="%%bridge echo\nfor await (const message of messages) send(message)")
@command("%bridge", *_BRIDGE, example="%bridge prices -f prices.js --restart")
def bridge(call: Call) -> None:
    """Start a script that stays in the tab. What it sends appears under this cell while others run.

    The script has send(value), and `messages`, an async iterator of what %bsend gives it. Running the
    same name or cell again stops the old bridge first.
    """
    code, inputs = code_of(call, "code below %%bridge, or give -f FILE"), inputs_of(call)
    if "on" in call.given and not callable(call["on"]):
        raise UsageError(f"--on needs a function to call, not {type(call['on']).__name__}.")
    frame, feeds = call.frame(), call.workspace.feeds
    name = call["name"] or feeds.name_for("bridge")
    started = frame.bridge(
        code,
        inputs,
        keep=call["keep"],
        save=call["save"],
        restart=bool(call["restart"]),
        safe=call["safe"],
        on=call["on"],
        name=name,
        bus=bool(call["bus"]),
        replacing=feeds.get(name),
    )
    call.workspace.keep(started, name)
    if call["wait"]:
        try:
            started.wait()
        except KeyboardInterrupt:
            started.close()
            raise


_SEND = (
    Option("-b --bridge NAME", "needed only when several are live", choices=_live_names),
    Option("--reply", "wait for the script's answer to this message, and give it"),
    Option("--timeout SECONDS", "with --reply, give up after this long", convert=seconds),
    options.OUT,
)


@command("%%bsend", *_SEND, example='%%bsend -b sql\n{"sql": "select * from users",\n "cached": false}')
@command(
    "%bsend",
    *_SEND,
    Argument("VALUE", "a Python expression, to the end of the line", reads="rest"),
    example='users = %bsend --reply {"sql": "select * from users"}',
)
def bsend(call: Call) -> Any:
    """Send the value of a Python expression to a bridge. JSON's true, false and null work too."""
    for option in ("timeout", "out"):
        if option in call.given and not call["reply"]:
            raise UsageError(f"--{option} is for an answer. Add --reply to wait for one.")
    value, target = call.evaluate(call.body or call["value"]), _listener(call)
    if call["reply"]:
        return call.deliver(target.ask(value, timeout=call["timeout"]))
    return target.send(value)


def _listener(call: Call) -> Bridge:
    from ..bridge import Bridge

    feeds = call.workspace.feeds
    if call["bridge"]:
        if isinstance(named := feeds.find(call["bridge"]), Bridge):
            return named
        raise UsageError(f"{call['bridge']} is a watch, which only listens. Start a bridge with %%bridge.")
    bridges = [feed for feed in feeds.all().values() if isinstance(feed, Bridge)]
    live = [feed for feed in bridges if not feed.closed]
    if len(live) > 1:
        raise UsageError(f"Several bridges are live. Give -b with one of: {', '.join(b.name for b in live)}.")
    if not bridges:
        raise UsageError("There is no bridge to send to. Start one with %%bridge.")
    # Sending to a closed one raises `Closed`, which says why it ended.
    return (live or bridges)[-1]


@command(
    "%bstop",
    Argument("[NAME]", "needed only when several are live", choices=_live_names),
    Option("--all", "stop every bridge and watch"),
    example="%bstop prices",
)
def bstop(call: Call) -> None:
    """Stop a bridge or a watch. The script has 2 seconds to finish, and the messages are kept."""
    if call["name"] and call["all"]:
        raise UsageError("Give a name or --all, not both.")
    feeds = call.workspace.feeds
    chosen: list[Feed[Any]] = [feeds.find(call["name"])] if call["name"] else list(feeds.live().values())
    if len(chosen) > 1 and not call["all"]:
        raise UsageError(f"Several are live. Give --all, or one of: {', '.join(feeds.live())}.")
    from ..feed import close_together

    close_together(chosen)
    for feed in chosen:
        how = f"Stopped {feed.name}" if feed.reason == "stopped" else f"{feed.name} has ended ({feed.reason})"
        print(f"{how} after {plural(feed.stream.count, 'message')}.")
    if not chosen:
        print("No bridge or watch is live.")


@command(
    "%bridges",
    Argument("[NAME]", "show a new live card for this one", choices=lambda workspace: workspace.feeds.all()),
    example="%bridges",
)
def bridges(call: Call) -> None:
    """List the bridges and watches."""
    workspace = call.workspace
    if call["name"]:
        return workspace.show_feed(workspace.feeds.find(call["name"]))
    rows = [
        (name, state_of(feed), f"{feed.stream.count:,}", feed.frame.label)
        for name, feed in workspace.feeds.all().items()
    ]
    nothing = line("There are no bridges yet. Start one with %%bridge.")
    return workspace.show(table(["name", "state", "messages", "tab"], rows) if rows else nothing)
