"""The commands that read a page's own data."""

from __future__ import annotations

import json
import sys
from typing import TYPE_CHECKING, Any

import click

from ..errors import BrowserMagicError
from .options import Shared, read_text
from .output import say, write, write_json, write_text

if TYPE_CHECKING:
    from ..data.bodies import File

_out = click.option(
    "-o",
    "--out",
    metavar="FILE",
    type=click.Path(),
    help="Write it to this file or folder, and print the path.",
)


def _text_or_file(text: str) -> str:
    return read_text(text[1:]) if text.startswith("@") else text


def _pair(text: str, mark: str, option: str) -> tuple[str, str]:
    name, found, value = text.partition(mark)
    if not found or not name.strip():
        raise click.UsageError(f"Write {option} as 'NAME{mark}VALUE'.")
    return name.strip(), value


def _rescue(records: list[Any]) -> None:
    """Not to stdout, where they would pass for the whole."""
    import tempfile

    from ..values import to_json

    with tempfile.NamedTemporaryFile(prefix="browser-magic-partial-", suffix=".json", delete=False) as file:
        file.write(to_json(records, indent=2) + b"\n")
    say(f"The error's `partial`, {len(records):,} records, is saved as {file.name}")


def _valid_json(text: str) -> str:
    def refuse(constant: str) -> None:
        raise ValueError(f"it has {constant}. Write null")

    try:
        json.loads(text, parse_constant=refuse)
    except (ValueError, RecursionError) as error:
        raise click.UsageError(f"--json is not valid JSON: {error}.") from None
    return text


def _deliver(file: File, out: str | None) -> None:
    if out is None and not sys.stdout.isatty():
        write(file.getvalue())
    else:
        write_text(str(file.save(out or ".")))


@click.command()
@click.argument("url")
@click.option("-X", "--method", metavar="METHOD", help="GET by default, or POST with a body.")
@click.option(
    "-H", "--header", multiple=True, metavar="'NAME: VALUE'", help="Repeatable; @FILE has one a line."
)
@click.option("--params", multiple=True, metavar="NAME=VALUE", help="A query parameter. Repeatable.")
@click.option(
    "--json", "body", metavar="JSON", help="The body, sent as JSON. @FILE reads it; @- reads stdin."
)
@click.option("--data", metavar="TEXT", help="The body, sent as it is. @FILE reads its bytes.")
@click.option(
    "--credentials", type=click.Choice(["include", "same-origin", "omit"]), help="Whether cookies go."
)
@click.option("--raw", is_flag=True, help="Give the body's bytes, unparsed.")
@click.option("--items", metavar="PATH", help="The dotted path to the records, such as data.rows.")
@click.option(
    "--next", metavar="PATH", help="The path to the next URL or cursor; `link` for the Link header."
)
@click.option("--param", metavar="NAME", help="Where the cursor goes: a query parameter, or json.PATH.")
@click.option("--offset", metavar="NAME", help="The parameter to advance by the records received.")
@click.option("--page", metavar="NAME", help="The parameter to count up from its value in the request.")
@click.option("--max-pages", type=click.IntRange(1), metavar="N", help="Stop after N pages.")
@click.option("--total", metavar="PATH", help="The path to the number of records, checked at the end.")
@click.pass_obj
def fetch(
    shared: Shared,
    /,
    url: str,
    header: tuple[str, ...],
    params: tuple[str, ...],
    body: str | None,
    data: str | None,
    **keywords: Any,
) -> None:
    """Request URL from the page, with its cookies.

    URL may be relative to the page. JSON is printed as JSON and text as text; anything else is treated as
    `download` treats a file. With --items and one of --next, --offset or --page, it prints the records of all
    pages as one array, with no default timeout. A bad status or a redirect to a sign-in page exits 1;
    records that were read before a failure go to a temporary file, which stderr names.
    """
    from ..data.bodies import File
    from ..data.request import joined_headers

    lines = [line for text in header for line in _text_or_file(text).splitlines() if line.strip()]
    keywords["headers"] = joined_headers(_pair(line, ":", "-H") for line in lines)
    keywords["params"] = {}
    for name, value in (_pair(text, "=", "--params") for text in params):
        keywords["params"].setdefault(name, []).append(value)
    if body is not None:
        if data is not None:
            raise click.UsageError("Give --json or --data, not both.")
        # Sent as it was written, since parsing would round a long decimal.
        keywords["data"] = _valid_json(_text_or_file(body).strip())
        keywords["headers"] = {"content-type": "application/json", **keywords["headers"]}
    elif data is not None and data.startswith("@"):
        with click.open_file(data[1:], "rb") as file:
            keywords["data"] = file.read()
    elif data is not None:
        keywords["data"] = data

    is_paged = any(keywords[way] for way in ("next", "offset", "page"))
    try:
        result = shared.tab().fetch(url, timeout=shared.timeout if is_paged else shared.seconds, **keywords)
    except (BrowserMagicError, KeyboardInterrupt) as error:
        if records := getattr(error, "partial", None):
            _rescue(records)
        raise
    if isinstance(result, File):
        _deliver(result, None)
    elif isinstance(result, str):
        write_text(result)
    else:
        write_json(result)


@click.command()
@click.argument("css", required=False)
@_out
@click.pass_obj
def download(shared: Shared, css: str | None, out: str | None) -> None:
    """Catch the file behind an Export button.

    It clicks CSS, or waits for you to click. The file's bytes go to stdout. If that is a terminal, the file
    is saved in the current folder under a free name, and its path is printed.
    """
    _deliver(shared.tab().download(css, timeout=shared.seconds), out)


@click.command()
@click.pass_obj
def inspect(shared: Shared) -> None:
    """Print the page's globals, frames and API URLs as JSON."""
    write_json(shared.tab().inspect(timeout=shared.seconds))


@click.command()
@click.option("-s", "--selector", metavar="CSS", help="Only this element.")
@click.option("--full", is_flag=True, help="The whole page, beyond the window.")
@click.option("--jpeg", is_flag=True, help="JPEG in place of PNG; also chosen by a FILE ending in .jpg.")
@click.option("--no-freeze", is_flag=True, help="Let animations run.")
@_out
@click.pass_obj
def shot(
    shared: Shared, selector: str | None, full: bool, jpeg: bool, no_freeze: bool, out: str | None
) -> None:
    """Take a screenshot.

    The image goes to stdout. If that is a terminal, it is saved in the current folder under a free name, and
    its path is printed.
    """
    from ..data.bodies import File
    from ..data.screenshot import names_a_jpeg

    jpeg = jpeg or names_a_jpeg(out)
    image = shared.tab().screenshot(
        selector, full=full, jpeg=jpeg, freeze=not no_freeze, timeout=shared.seconds
    )
    _deliver(File(image, "screenshot.jpg" if jpeg else "screenshot.png"), out)


@click.command()
@click.argument("css")
@click.pass_obj
def html(shared: Shared, css: str) -> None:
    """Print the outer HTML of the first element that matches."""
    write_text(shared.tab().html(css, timeout=shared.seconds))


@click.command()
@click.argument("css")
@click.option("--props", metavar="A,B", help="Only these properties.")
@click.pass_obj
def computed(shared: Shared, css: str, props: str | None) -> None:
    """Print an element's computed styles as JSON."""
    write_json(shared.tab().computed(css, props, timeout=shared.seconds))
