"""`eval` and `bridge`."""

from __future__ import annotations

import sys

import click

from .options import Shared, frame_option, read_text
from .output import say_console, write_json

_code = click.argument("code", required=False)
_file = click.option("-f", "--file", metavar="FILE", help="Read the script from this UTF-8 file.")
_safe = click.option("--safe", metavar="A,B", help="Show the script only the built-ins and these globals.")


def _script(code: str | None, file: str | None) -> str:
    if code is not None and file is not None:
        raise click.UsageError("Give CODE or --file, not both.")
    script = read_text(file or "-") if code is None else code
    if not script.strip():
        raise click.UsageError("The script is empty.")
    return script


@click.command("eval")
@_code
@_file
@frame_option
@_safe
@click.pass_obj
def eval_command(
    shared: Shared, code: str | None, file: str | None, frame: str | None, safe: str | None
) -> None:
    """Run JavaScript in a tab, and print its value as JSON.

    The script is CODE, --file or stdin. Its value is a `return` or the last expression, and top-level `await`
    works. Its console lines go to stderr as `[level] text`. It can use `magic`:

    \b
      magic.fetch(url, init)       the parsed body, with 64-bit integers exact
      magic.waitFor(css)           the element, once it exists
      magic.click(css), magic.fill(css, text), magic.sleep(ms)

    Put `--` before CODE that starts with a minus sign.
    """
    if code is None and file is None and sys.stdin.isatty():
        raise click.UsageError("Give CODE or --file, or pipe the script in.")
    script = _script(code, file)
    write_json(shared.frame(frame).eval(script, timeout=shared.seconds, safe=safe, console=say_console))


@click.command()
@_code
@_file
@click.option(
    "--keep-open", is_flag=True, help="Stay open after the script returns, for its timers and listeners."
)
@frame_option
@_safe
@click.pass_obj
def bridge(
    shared: Shared, code: str | None, file: str | None, keep_open: bool, frame: str | None, safe: str | None
) -> None:
    """Keep a script running, and exchange JSON lines with it.

    The script gets `send(value)` and `messages`, an async iterator. The bridge ends when it returns.

    \b
    Lines on stdout, each flushed at once:
      {"type":"ready"}                            the script has started
      {"type":"message","data":V}                 it called send(V)
      {"type":"error","error":TEXT,"stack":TEXT}  it threw, or a message was refused
      {"type":"closed","data":REASON}             always the last line

    \b
    Lines on stdin:
      {"data":V}                                  V arrives in `messages`
      {"type":"close"}, or the end of input       `messages` ends once it has drained

    A bad line is reported on stderr and skipped. REASON is "script ended" (exit 0), "script error" (exit 2),
    "stopped", "navigated", "tab closed", "tab crashed", "browser disconnected" or "limit reached" (exit 1).
    Ctrl-C, SIGTERM, --timeout and a closed stdout stop the script and let its `finally` run.
    """
    from .lines import converse

    if code is None and file in (None, "-"):
        raise click.UsageError("Give the script as CODE or --file: stdin carries the messages.")
    script = _script(code, file)
    target = shared.frame(frame)
    status = converse(
        lambda: target.bridge(script, safe=safe, keep_open=keep_open, timeout=shared.timeout), shared.timeout
    )
    click.get_current_context().exit(status)
