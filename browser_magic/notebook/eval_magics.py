"""`%%jseval`, and the options that it shares with `%%bridge`."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from . import options
from .commands import Call, command
from .syntax import Argument, Option, UsageError, split_python

_NAMED = re.compile(r"([\w$]+)\s*=(?!=)(.+)", re.DOTALL)


def _inputs(text: str) -> list[tuple[str, str]]:
    """`a,b=expr` as pairs of a JavaScript name and a Python expression."""
    if text[0] in "'\"" and text[-1] == text[0]:
        text = text[1:-1]
    pairs = []
    for part in filter(None, map(str.strip, split_python(text, ",".__eq__))):
        if named := _NAMED.fullmatch(part):
            pairs.append((named[1], named[2]))
        elif part.isidentifier():
            pairs.append((part, part))
        else:
            raise ValueError("give variables, as in -i a,b, or name an expression, as in -i n=len(rows).")
    return pairs


INPUTS = Option(
    "-i --input NAMES",
    "pass Python values in: a,b or name=expression; repeatable",
    repeat=True,
    reads="python",
    convert=_inputs,
)
FILE = Option("-f --file FILE", "run this UTF-8 file, ahead of any code of the cell", choices="path")
SAFE = Option(
    "--safe NAMES", "let the code see only the standard built-ins and these globals", convert=options.names
)


def inputs_of(call: Call) -> dict[str, Any]:
    return {name: call.evaluate(expression) for pairs in call["input"] or () for name, expression in pairs}


def code_of(call: Call, usage: str) -> str:
    """The script: that of `-f`, that of the cell or line, or both."""
    code: str = call.body or call["code"] or ""
    if call["file"] is not None:
        script = _read(call["file"])
        return f"{script}\n;{code}" if code.strip() else script
    if not code.strip():
        raise UsageError(f"There is no JavaScript to run. Write {usage}.")
    return code


def _read(name: str) -> str:
    try:
        return Path(name).expanduser().read_text(encoding="utf-8-sig")
    except OSError as error:
        raise UsageError(
            f"Cannot read {name}: {error.strerror}. The working folder is {Path.cwd()}."
        ) from None
    except UnicodeDecodeError:
        raise UsageError(f"{name} is not UTF-8 text. Save it as UTF-8.") from None


_OPTIONS = (options.TAB, options.FRAME, INPUTS, options.OUT, options.DF, FILE, options.TIMEOUT, SAFE)


@command(
    "%%jseval",
    *_OPTIONS,
    example="%%jseval -o orders --df\nconst {items} = await magic.fetch('/api/orders')\nitems",
)
@command(
    "%jseval",
    *_OPTIONS,
    Argument("[CODE]", "JavaScript, to the end of the line", reads="rest"),
    example="title = %jseval document.title",
)
def jseval(call: Call) -> Any:
    """Run JavaScript in the tab, and give its value to Python.

    The value is that of a `return` or of the last expression. Top-level `await` works. Top-level names
    last until the tab navigates, and the page cannot see them.
    """
    code, inputs = code_of(call, "code after %jseval or below %%jseval, or give -f FILE"), inputs_of(call)
    frame, console = call.frame(), call.workspace.console
    run = frame.df if call["df"] else frame.eval
    try:
        value = run(code, inputs, timeout=call["timeout"], safe=call["safe"], console=console.write)
    finally:
        console.finish()
    return call.deliver(value)
