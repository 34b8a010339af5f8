"""How a magic or a `%browser` subcommand is declared, and what its function is given."""

from __future__ import annotations

import ast
import contextlib
import inspect
import json
import textwrap
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeVar

from .syntax import Argument, Option, Syntax, UsageError, nearest

if TYPE_CHECKING:
    from ..frame import Frame
    from ..tab import Tab
    from .markup import View
    from .workspace import Workspace

T = TypeVar("T")

_JSON_WORDS = {"true": True, "false": False, "null": None}


class _JsonWords(ast.NodeTransformer):
    """Turns true, false and null into constants, unless they are the user's variables."""

    def __init__(self, names: Mapping[str, Any]) -> None:
        self._names = names

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id in _JSON_WORDS and node.id not in self._names:
            return ast.copy_location(ast.Constant(_JSON_WORDS[node.id]), node)
        return node


class Call:
    """One use of a magic. `given` has the parameters that were typed; `body` is None on a line."""

    def __init__(self, workspace: Workspace, body: str | None, local_names: Mapping[str, Any]) -> None:
        self.workspace = workspace
        self.body = body
        self.given: dict[str, Any] = {}
        self._local_names = local_names

    def __getitem__(self, name: str) -> Any:
        """The value of an option or argument, or None if it was left out."""
        return self.given.get(name)

    def evaluate(self, expression: str) -> Any:
        """The value of a Python expression where the magic stands. JSON's three words work too."""
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(expression)  # Python would misread the escapes of pasted JSON, such as \/.
        names = self.workspace.shell.user_ns
        if self._local_names is not names:
            # One dict, since a comprehension or lambda cannot see eval's separate locals.
            names = {**names, **self._local_names}
        code = None
        try:
            tree = _JsonWords(names).visit(ast.parse(expression.strip(), mode="eval"))
            code = compile(tree, "<expression>", "eval")
            return eval(code, names)
        except Exception as error:
            shown = textwrap.shorten(expression[:200], 60, placeholder=" …")
            if isinstance(error, NameError) and error.name == expression.strip():
                problem = f"Python has no variable {shown}. Define it first, or put quotes around text."
            elif code is None and isinstance(error, SyntaxError):
                problem = f"`{shown}` is not a Python expression: {error.msg}."
            else:
                problem = f"`{shown}` failed in Python: {traceback.format_exception_only(error)[-1].strip()}"
            raise UsageError(problem) from error

    def tab(self) -> Tab:
        """The tab of `-t`, or else the current one."""
        return self.workspace.tab(self["tab"])

    def frame(self) -> Frame:
        """`tab`, or its frame if there is a `--frame`."""
        return self.workspace.frame(self["tab"], self["frame"], self["timeout"])

    def deliver(self, value: Any) -> Any:
        """What the magic returns for `value`: with `-o` it is stored, and one line says so."""
        if self["out"] is None:
            return self.workspace.results.abbreviate(value)
        self.workspace.results.store(self["out"], value)
        return None


@dataclass(frozen=True)
class Command:
    syntax: Syntax
    run: Callable[[Call], Any]
    example: str

    @property
    def summary(self) -> str:
        return (inspect.getdoc(self.run) or "").partition("\n")[0]

    @property
    def runs_scripts(self) -> bool:
        """Whether its body, or the rest of its line, is JavaScript. Those that run some take `--safe`."""
        return "--safe" in self.syntax.options

    @property
    def help(self) -> str:
        entries = [(getattr(each, "spec", each.placeholder), each.help) for each in self.syntax.parameters]
        width = max((len(label) for label, _ in entries), default=0)
        options = "\n".join(f"  {label:{width}}  {text}" for label, text in entries)
        example = f"Example:\n{textwrap.indent(self.example, '  ')}"
        # An option's own space is not a place to break the line.
        words = [self.syntax.title, *(each.usage.replace(" ", "\0") for each in self.syntax.parameters)]
        usage = textwrap.fill(" ".join(words), 88, subsequent_indent="    ", break_on_hyphens=False)
        return "\n\n".join(
            filter(None, [usage.replace("\0", " "), inspect.getdoc(self.run), options, example])
        )


#: By title: `%%jseval`, `%bsend`, `%browser open`.
COMMANDS: dict[str, Command] = {}


def command(
    title: str, *parameters: Option | Argument, example: str
) -> Callable[[Callable[[Call], Any]], Callable[[Call], Any]]:
    """Declare the decorated function as the magic or subcommand `title`. Its docstring is the help."""

    def declare(run: Callable[[Call], Any]) -> Callable[[Call], Any]:
        COMMANDS[title] = Command(Syntax(title, parameters), run, example)
        return run

    return declare


def subcommands(magic: str) -> dict[str, Command]:
    prefix = f"{magic} "
    return {title.removeprefix(prefix): each for title, each in COMMANDS.items() if title.startswith(prefix)}


def resolve(magic: str, line: str) -> tuple[Command, str]:
    """The command that `magic line` means, and the part of the line that it parses."""
    word = next(iter(line.split(maxsplit=1)), "#")
    if found := COMMANDS.get(f"{magic} {word}"):
        return found, line.lstrip()[len(word) :]
    if word not in ("#", "-h", "--help") and (known := subcommands(magic)):
        raise UsageError(f"{magic} has no subcommand {word!r}. {nearest(word, list(known))}")
    return COMMANDS[magic], line


def help_of(command: Command) -> str:
    """The command's help, and a line for each of its subcommands."""
    lines = [
        f"  {each.syntax.usage}\n      {each.summary}" for each in subcommands(command.syntax.title).values()
    ]
    if not lines:
        return command.help
    return "\n".join([command.help, "", "Subcommands (add --help to one for its options):", *lines])


#: By the full name of a class of the core, which is not imported before it is used.
VIEWS: dict[str, Callable[[Any], View]] = {}


def renders(class_name: str) -> Callable[[Callable[[T], View]], Callable[[T], View]]:
    """Declare the decorated function as how a notebook shows instances of `package.module.Class`."""

    def declare(draw: Callable[[T], View]) -> Callable[[T], View]:
        VIEWS[class_name] = draw
        return draw

    return declare
