"""Tab completion: subcommands, options and their values on a magic's line, and the live page's names."""

from __future__ import annotations

import contextlib
import re
import threading
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from IPython.core.completer import CompletionContext, SimpleCompletion, context_matcher

from ..errors import BrowserMagicError, Timeout
from ..interrupts import Future
from ..waiting import Deadline, result_of
from .commands import COMMANDS, Command, resolve, subcommands
from .syntax import Token, UsageError

if TYPE_CHECKING:
    from .workspace import Workspace

_PAGE_SECONDS = 0.25
_ATTACH_SECONDS = 2.0
#: What only a bridge's script has, by the path to it.
_BRIDGE_NAMES: dict[tuple[str, ...], dict[str, str]] = {
    (): {"send": "function", "messages": "property"},
    ("magic",): {"reply": "function", "close": "function"},
}
_CELL_MAGIC = re.compile(r"\s*(%%\w+)([^\n]*)\n")
_MAGIC_LINE = re.compile(r"\s*(?:[\w., ]+=\s*)?(%%?\w+)\s(.*)")
_NAME = r"(?:[^\W\d]|\$)[\w$]*"
_INDEX = r"""\[(?:\d+|'[^'\\]*'|"[^"\\]*")\]"""
# A chain that follows `)` or `.` is part of an expression that only running it could resolve.
_CHAIN = re.compile(
    rf"""(?<![\w$)\]'"`])(?:(?<!\.)|(?<=\.\.\.))((?:{_NAME}(?:{_INDEX})*\??\.)*)({_NAME})?$"""
)
_STEP = re.compile(rf"""\[(\d+)\]|\['([^']*)'\]|\["([^"]*)"\]|({_NAME})""")

#: What has been typed of a word, and the text and kind of each thing that it can become.
Offer = tuple[str, Iterable[tuple[str, str]]]
Matcher = Callable[[CompletionContext], Any]


def matcher_for(workspace: Workspace) -> Matcher:
    def matcher(context: CompletionContext) -> Any:
        offer = _offer(workspace, context)
        if offer is None:
            return {"completions": []}
        typed, choices = offer
        found = [SimpleCompletion(text, type=kind) for text, kind in choices]
        # With no match at all, IPython would go on to complete the text as Python, which can take seconds.
        completions = found or [SimpleCompletion(typed, type="text")]
        return {"completions": completions, "matched_fragment": typed, "suppress": True, "ordered": True}

    declare: Callable[[Matcher], Matcher] = context_matcher(identifier="browser_magic", priority=100)
    return declare(matcher)


def _offer(workspace: Workspace, context: CompletionContext) -> Offer | None:
    """None leaves the place to IPython."""
    before = context.text_until_cursor
    cell = _CELL_MAGIC.match(context.full_text)
    if cell and cell[1] in COMMANDS and context.cursor_line >= cell[0].count("\n"):
        command = COMMANDS[cell[1]]
        return (
            _from_page(workspace, command, _scan(command, cell[2]), before) if command.runs_scripts else None
        )
    line = _MAGIC_LINE.fullmatch(before)
    if not line or line[1] not in COMMANDS:
        return None
    if (words := subcommands(line[1])) and not re.search(r"\S\s", line[2]):
        return _starting(line[2].lstrip(), words, "keyword")
    try:
        return _from_syntax(workspace, *resolve(line[1], line[2]))
    except BrowserMagicError:
        return "", []


def _scan(command: Command, line: str) -> list[Token]:
    tokens: list[Token] = []
    with contextlib.suppress(UsageError):  # A line that is being typed is seldom whole.
        tokens.extend(command.syntax.scan(line))
    return tokens


def _starting(typed: str, words: Iterable[str], kind: str) -> Offer:
    return typed, [(word, kind) for word in words if word.startswith(typed)]


def _from_syntax(workspace: Workspace, command: Command, line: str) -> Offer | None:
    word = re.split(r"\s", line)[-1]
    # One more letter shows which parameter the cursor is in, even before any of it is typed.
    tokens = _scan(command, f"{line}x")
    last = tokens[-1] if tokens else None
    if not last or not last.text or last.start + len(last.text) < len(line):
        return _starting(word, command.syntax.options, "param")
    parameter = last.parameter
    if parameter.reads == "words":
        last = next(token for token in tokens if token.parameter is parameter)
    typed = line[last.start :]
    if parameter.reads == "rest" and command.runs_scripts:
        return _from_page(workspace, command, tokens, typed)
    if not callable(parameter.choices):
        return None if parameter.choices or parameter.reads in ("python", "rest") else (typed, [])
    start = typed.lstrip("'\"").casefold()
    found = [each for each in parameter.choices(workspace) if each.casefold().startswith(start)]
    return typed, [(_quoted(each) if parameter.reads == "word" else each, "value") for each in found]


def _quoted(text: str) -> str:
    return text if " " not in text else f"'{text}'" if '"' in text else f'"{text}"'


def _from_page(workspace: Workspace, command: Command, tokens: list[Token], code: str) -> Offer:
    chain = _CHAIN.search(code[-300:])
    if not chain or not workspace.browsers.attached:
        return re.split(r"[^\w$]", code)[-1], []
    path, typed = ["".join(step) for step in _STEP.findall(chain[1])], chain[2] or ""
    given = {token.parameter.name: token.text for token in tokens}
    answer: Future[list[Any]] = Future()

    def ask() -> None:
        names, deadline = None, Deadline(_ATTACH_SECONDS)
        with contextlib.suppress(BrowserMagicError):
            frame = workspace.frame(given.get("tab"), given.get("frame"), deadline.left)
            names = frame.runtime(deadline).link.complete(path, typed, deadline)
            if names is None:
                names = frame.run_tool("complete", path, typed, timeout=deadline.left)
        answer.set_result(names or [])

    # On a thread, since even attaching to a busy page waits for it.
    threading.Thread(target=ask, name="browser_magic completion", daemon=True).start()
    kinds: dict[str, str] = {}
    with contextlib.suppress(Timeout):
        kinds = dict(result_of(answer, Deadline(_PAGE_SECONDS), "the page's names"))
    if command.syntax.title.endswith("bridge"):
        kinds = _BRIDGE_NAMES.get(tuple(path), {}) | kinds
    return typed, [
        (name, kind) for name, kind in kinds.items() if name.startswith(typed) and re.fullmatch(_NAME, name)
    ]
