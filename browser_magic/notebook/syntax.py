"""A magic's options, declared once. Parsing, help and completion all read the declaration.

A line is not a shell command: backslashes, `$` and `{}` mean nothing, on every platform.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass
from difflib import get_close_matches
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from ..errors import BrowserMagicError

if TYPE_CHECKING:
    from .workspace import Workspace

_FLAG = re.compile(r"(--?[A-Za-z][\w-]*)(=|(?=\s|$))")
_WORD = re.compile(r"""(["'])(.*?)\1(?=\s|$)|\S+""")
_COMMENT = re.compile(r"#(\s|$)")  # `#chart` is a selector.
_END_OF_OPTIONS = re.compile(r"--(\s+|$)")
_PYTHON_PIECE = re.compile(r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|.""", re.DOTALL)


class UsageError(BrowserMagicError):
    """A magic was given something that it cannot use."""


@dataclass(frozen=True)
class Parameter:
    """What options and arguments share.

    `convert` turns the text into the value, raising `ValueError` with what it expected. `reads` says where
    the text ends: a `word`, which may be quoted; one `python` expression, which is evaluated unless there
    is a `convert`; all the `words` that are not options; or the `rest` of the line, untouched.
    `choices` gives completions, or is "path" or "python" to leave them to IPython.
    """

    _: KW_ONLY
    convert: Callable[[str], Any] | None = None
    reads: Literal["word", "python", "words", "rest"] = "word"
    choices: Callable[[Workspace], Iterable[str]] | Literal["path", "python"] | None = None


@dataclass(frozen=True)
class Option(Parameter):
    """`spec` is as help shows it: `-t --tab TAB`, or `--df` for a switch. The last flag names the value."""

    spec: str
    help: str
    repeat: bool = False

    @cached_property
    def flags(self) -> list[str]:
        return [word for word in self.spec.split() if word.startswith("-")]

    @cached_property
    def placeholder(self) -> str:
        return " ".join(self.spec.split()[len(self.flags) :])

    @cached_property
    def name(self) -> str:
        return self.flags[-1].lstrip("-").replace("-", "_")

    @property
    def usage(self) -> str:
        return f"[{self.flags[0]} {self.placeholder}".rstrip() + "]"


@dataclass(frozen=True)
class Argument(Parameter):
    """`usage` is `URL`, or `[URL]` if it may be left out; in lower case it names the value."""

    usage: str
    help: str

    @cached_property
    def placeholder(self) -> str:
        return self.usage.strip("[]")

    @cached_property
    def name(self) -> str:
        return self.placeholder.lower()


class Token(NamedTuple):
    """The text given to a parameter, from `start` in the line. `text` is None if the value is missing."""

    parameter: Option | Argument
    label: str
    text: str | None
    start: int


def nearest(word: str, known: Sequence[str]) -> str:
    """A sentence that offers the name meant by `word`, or all of them."""
    bare = {name.lstrip("-%").lower(): name for name in known}
    typed = word.lstrip("-%").lower()
    close = get_close_matches(typed, bare, n=1) or [name for name in bare if name.startswith(typed)]
    if close:
        return f"Did you mean {bare[close[0]]}?"
    return f"Choose from: {', '.join(known)}." if known else "There are none."


class Syntax:
    """The options and arguments of the magic or subcommand called `title`."""

    def __init__(self, title: str, parameters: Iterable[Option | Argument]) -> None:
        self.title = title
        self.parameters = list(parameters)
        self.arguments = [each for each in self.parameters if isinstance(each, Argument)]
        self.options = {
            flag: each for each in self.parameters if isinstance(each, Option) for flag in each.flags
        }

    @property
    def usage(self) -> str:
        return " ".join([self.title, *(each.usage for each in self.parameters)])

    def parse(self, line: str, evaluate: Callable[[str], Any]) -> dict[str, Any]:
        """The values that `line` gives, by name. A repeatable option gives a list."""
        tokens: list[Token] = []
        for token in self.scan(line):
            before = next((each for each in tokens if each.parameter is token.parameter), None)
            if before and token.parameter.reads == "words":
                tokens[tokens.index(before)] = before._replace(text=f"{before.text} {token.text}")
            elif before and not getattr(token.parameter, "repeat", False):
                raise UsageError(f"{token.label} is given twice. Keep one.")
            else:
                tokens.append(token)
        for argument in self.arguments:
            if argument.usage == argument.placeholder and all(t.parameter is not argument for t in tokens):
                raise UsageError(f"{self.title} needs {argument.placeholder}. Usage: {self.usage}")
        values: dict[str, Any] = {}
        for token in tokens:
            value = _value_of(token, evaluate)
            if getattr(token.parameter, "repeat", False):
                values.setdefault(token.parameter.name, []).append(value)
            else:
                values[token.parameter.name] = value
        return values

    def scan(self, line: str) -> Iterator[Token]:
        """The tokens of `line`, with nothing evaluated."""
        waiting = list(self.arguments)
        options_ended = False
        at = 0
        while (at := _skip_space(line, at)) < len(line) and not _COMMENT.match(line, at):
            if not options_ended and (dashes := _END_OF_OPTIONS.match(line, at)):
                options_ended, at = True, dashes.end()
            elif not options_ended and (flag := _FLAG.match(line, at)):
                token, at = self._read_option(line, flag)
                yield token
            elif waiting:
                argument = waiting[0] if waiting[0].reads == "words" else waiting.pop(0)
                text, end = _read(line, at, argument)
                if argument.reads == "rest" and not options_ended:
                    self._refuse_late_option(text, argument)
                yield Token(argument, argument.placeholder, text, at)
                at = end
            else:
                extra = line[at:].split()[0]
                raise UsageError(f"Unexpected {extra!r}. Quote a value that has spaces. Usage: {self.usage}")

    def _read_option(self, line: str, flag: re.Match[str]) -> tuple[Token, int]:
        label, joined = flag.groups()
        option = self.options.get(label)
        if option is None:
            raise UsageError(f"{self.title} has no option {label}. {self._hint(label)}")
        if not option.placeholder:
            if joined:
                raise UsageError(f"{label} takes no value.")
            return Token(option, label, "", flag.start()), flag.end()
        start = _skip_space(line, flag.end())
        following = _FLAG.match(line, start)
        if start == len(line) or (not joined and following and following[1] in self.options):
            return Token(option, label, None, start), start
        text, end = _read(line, start, option)
        return Token(option, label, text, start), end

    def _hint(self, label: str) -> str:
        hint = nearest(label, list(self.options))
        code = next((each for each in self.arguments if each.reads == "rest"), None)
        if code and not hint.startswith("Did"):
            return f"{hint} Put -- before {code.placeholder} that starts with a minus sign."
        return hint

    def _refuse_late_option(self, code: str, argument: Argument) -> None:
        # As code, `x --reply` would be a subtraction.
        last = code.split()[-1]
        if last.startswith("--") and last in self.options:
            raise UsageError(f"Put {last} before {argument.placeholder}, which takes the rest of the line.")


def _skip_space(line: str, at: int) -> int:
    return len(line) - len(line[at:].lstrip())


def _read(line: str, at: int, parameter: Parameter) -> tuple[str, int]:
    if parameter.reads == "rest":
        return line[at:], len(line)
    if parameter.reads == "python":
        text = split_python(line[at:], str.isspace)[0]
        return text, at + len(text)
    word = _WORD.match(line, at)
    assert word
    return word[2] if word[1] else word[0], word.end()


def split_python(text: str, is_separator: Callable[[str], bool]) -> list[str]:
    """`text` cut at the separators that are outside its brackets and strings."""
    parts, depth = [""], 0
    for piece in _PYTHON_PIECE.findall(text):
        depth += (piece in "([{") - (piece in ")]}")
        if depth <= 0 and is_separator(piece):
            parts.append("")
        else:
            parts[-1] += piece
    return parts


def _value_of(token: Token, evaluate: Callable[[str], Any]) -> Any:
    parameter, label, text, _ = token
    if text is None:
        raise UsageError(f"{label} needs a value: {label} {parameter.placeholder}")
    if not parameter.placeholder:
        return True
    if parameter.convert is None:
        return evaluate(text) if parameter.reads == "python" else text
    try:
        return parameter.convert(text)
    except ValueError as error:
        raise UsageError(f"{label} cannot be {text!r}: {error}") from None
