"""`%bfetch`, `%bwatch`, and the `%browser` subcommands that read a page."""

from __future__ import annotations

from typing import Any

from . import data_views, options  # noqa: F401
from .commands import Call, command
from .syntax import Argument, Option, UsageError


def _header(text: str) -> tuple[str, str]:
    name, colon, value = text.partition(":")
    if not colon or not name.strip():
        raise ValueError("write it in quotes, as in -H 'Accept: text/csv'.")
    return name, value


_KEYWORDS = (
    Option("-X --method METHOD", "GET by default, or POST with a body"),
    Option("--params EXPR", "a dict of query parameters", reads="python"),
    Option("--headers EXPR", "a dict of headers", reads="python"),
    Option("--json EXPR", "the body, sent as JSON", reads="python"),
    Option("--data EXPR", "the body: a dict of form fields, text or bytes", reads="python"),
    Option(
        "--like EXPR",
        "an item of a watch, whose headers to borrow; with no URL, it is repeated",
        reads="python",
    ),
    Option(
        "--credentials MODE",
        "include, same-origin or omit",
        choices=lambda _: ("include", "same-origin", "omit"),
    ),
    Option("--raw", "give the body as a file, unparsed"),
    Option("--items PATH", "the dotted path to the records"),
    Option("--next PATH", "the path to the next page's URL or cursor, or `link` for the Link header"),
    Option("--param NAME", "where the cursor goes: a query parameter, or json.PATH in the body"),
    Option("--offset NAME", "the parameter to advance by the records received"),
    Option("--page NAME", "the parameter to count up from its value in the request"),
    Option("--max-pages N", "stop after this many pages", convert=options.count),
    Option("--total PATH", "the path to the number of records, which is checked at the end"),
    options.TIMEOUT,
)


@command(
    "%bfetch",
    Argument("[URL]", "whole, or relative to the page"),
    options.TAB,
    options.FRAME,
    options.OUT,
    options.DF,
    Option("-H --header HEADER", "'Name: value'; repeatable", repeat=True, convert=_header),
    *_KEYWORDS,
    example="%bfetch /api/orders --items items --next next --df -o orders",
)
def bfetch(call: Call) -> Any:
    """Make a request from the page, with its cookies, and give the parsed answer.

    JSON keeps its integers exact. With --items and a way to go on, the result is every page's records.
    """
    keywords = {option.name: call[option.name] for option in _KEYWORDS if option.name in call.given}
    target = call["url"] or keywords.pop("like", None)
    if target is None:
        raise UsageError("%bfetch needs a URL, or --like ITEM to repeat a request that %bwatch caught.")
    headers = keywords.get("headers") or {}
    if call["header"] and isinstance(headers, dict):
        from ..data.request import joined_headers

        keywords["headers"] = {**headers, **joined_headers(call["header"])}
    return call.deliver(call.frame().fetch(target, df=bool(call["df"]), **keywords))


@command(
    "%bwatch",
    Argument("[URL_PART]", "only traffic whose URL has this text"),
    options.TAB,
    Option("--websocket", "follow the frames that WebSockets receive, in place of requests"),
    Option("--keep N", "keep only the last N items", convert=options.count),
    Option("--save FILE", "append the items to this JSON Lines file, without their tokens", choices="path"),
    example="w = %bwatch /api/",
)
def bwatch(call: Call) -> Any:
    """Follow the page's own fetch, XHR and server-sent events, or its WebSockets.

    The items stream into this cell until %bstop. `w.df(items=PATH)` makes a table of them, and
    `%bfetch --like w.messages[-1]` repeats a request with its headers.
    """
    tab, name = call.tab(), call.workspace.feeds.name_for("watch")
    if last_run := call.workspace.feeds.get(name):
        last_run.close()
    watch = tab.watch(call["url_part"], bool(call["websocket"]), keep=call["keep"], save=call["save"])
    call.workspace.keep(watch, name)
    return watch


@command(
    "%browser download",
    Argument("[CSS]", "the button to click; without it, click one yourself", reads="words"),
    options.TAB,
    options.FRAME,
    options.OUT,
    options.TIMEOUT,
    example="file = %browser download #export",
)
def download(call: Call) -> Any:
    """Catch the file behind an Export button. The browser's own download goes on as usual."""
    frame = None if call["frame"] is None else call.frame()
    return call.deliver(call.tab().download(call["css"], timeout=call["timeout"], frame=frame))


@command(
    "%browser inspect", options.TAB, options.FRAME, options.OUT, options.TIMEOUT, example="%browser inspect"
)
def inspect(call: Call) -> Any:
    """List the page's own globals, its frames, and the API URLs that it has called."""
    return call.deliver(call.frame().inspect(timeout=call["timeout"]))


@command(
    "%browser shot",
    Option("-s --selector CSS", "only this element"),
    Option("--full", "the whole page, beyond the window"),
    Option("--jpeg", "JPEG in place of PNG"),
    Option("--no-freeze", "let animations run"),
    Option("--save FILE", "also write it to this file", choices="path"),
    options.TAB,
    options.OUT,
    options.TIMEOUT,
    example="%browser shot -s #chart --save chart.png",
)
def shot(call: Call) -> Any:
    """Show a picture of the tab."""
    image = call.tab().screenshot(
        call["selector"],
        full=bool(call["full"]),
        jpeg=bool(call["jpeg"]),
        freeze=not call["no_freeze"],
        save=call["save"],
        timeout=call["timeout"],
    )
    return call.deliver(image)


_ELEMENT = (
    Argument("CSS", "the first element that matches is read", reads="words"),
    options.TAB,
    options.FRAME,
)


@command("%browser html", *_ELEMENT, options.OUT, options.TIMEOUT, example="%browser html table#orders")
def html(call: Call) -> Any:
    """Give an element's outer HTML, as text."""
    return call.deliver(call.frame().html(call["css"], timeout=call["timeout"]))


@command(
    "%browser computed",
    *_ELEMENT,
    Option("--props NAMES", "only these properties: a,b", convert=options.names),
    options.OUT,
    options.TIMEOUT,
    example="%browser computed h1 --props color,font-size",
)
def computed(call: Call) -> Any:
    """Give an element's computed styles, as a dict."""
    return call.deliver(call.frame().computed(call["css"], call["props"], timeout=call["timeout"]))
