"""Splices a cell into an async function. No splice adds a line, so line numbers hold.

The page evaluates the function inside `with (scope)`. A top-level declaration becomes an assignment, which
makes the name a property of that scope: later cells see it, and the page does not.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator
from dataclasses import dataclass

from tree_sitter import Node

from .. import settings
from ..errors import ScriptError, TransferError
from ..fastjson import well_formed
from .sending import Sending, how_it_sends
from .survey import (
    FUNCTION_DECLARATIONS,
    FUNCTIONS,
    Survey,
    children_of,
    end_of,
    field,
    first_error,
    names_bound_by,
    parse,
    text_of,
)

# These become parameters when a script mentions them: the first are the run's own, and the built-ins would
# otherwise be looked up through `with`, a hundred times slower.
_OWN_NAMES = (
    "console fetch magic setTimeout setInterval clearTimeout clearInterval "
    "requestAnimationFrame cancelAnimationFrame"
)
_BUILT_INS = (
    "Array BigInt Boolean Date Float32Array Float64Array Infinity Int32Array JSON Map Math NaN Number Object "
    "Promise RegExp Set String Symbol Uint8Array isFinite isNaN parseFloat parseInt undefined"
)
_BINDABLE = frozenset(f"{_OWN_NAMES} {_BUILT_INS}".split())
_BRIDGE_NAMES = frozenset(["send", "messages"])
_TAKES_TIME = (
    "call_expression",
    "new_expression",
    "await_expression",
    "for_in_statement",
    "spread_element",
    "method_definition",
)
_GUARD = "$await$"
# A function's text may be evaluated elsewhere, as in a worker, where there is no guard.
_GUARD_CALL = f'(typeof {_GUARD}=="function"?{_GUARD}:v=>v)('
_CACHED_UP_TO = 1 << 16


@dataclass(frozen=True)
class Script:
    """With an `error_line`, the code did not parse and must never run: it could escape its function."""

    code: str
    body: str = ""
    parameters: tuple[str, ...] = ()
    declared: tuple[str, ...] = ()
    probed: tuple[str, ...] = ()
    may_spin_later: bool = False
    imports: bool = False
    #: It has no loop, call or wait, so it is over as soon as it has begun.
    instant: bool = False
    sending: Sending = Sending()  # noqa: RUF009
    error_line: int | None = None

    def source(self, url: str) -> str:
        return f"async function({','.join(self.parameters)}){{{self.body}\n//# sourceURL={url}\n}}"

    def line_text(self, line: int | None) -> str:
        lines = self.code.split("\n")
        text = lines[line - 1].strip() if line and line <= len(lines) else ""
        return text if len(text) <= 200 else f"{text[:200]}…"

    def syntax_error(self, message: str, line: int | None) -> ScriptError:
        line = line and min(line, self.code.rstrip().count("\n") + 1)
        return ScriptError("SyntaxError", message, line=line, source_line=self.line_text(line))


def compile_script(code: str, *, bridge: bool = False) -> Script:
    if not isinstance(code, str):
        raise TypeError(f"The JavaScript must be a str, not {type(code).__name__}.")
    return (_compile_cached if len(code) < _CACHED_UP_TO else _compile)(code, bridge)


def _compile(code: str, bridge: bool) -> Script:
    code = well_formed(code).removeprefix("\ufeff")
    code = f"//{code[2:]}" if code.startswith("#!") else code
    source = code.encode()
    if len(source) > settings.MAX_SCRIPT_BYTES:
        limit = settings.MAX_SCRIPT_BYTES // settings.MB
        raise TransferError(f"The script is over the limit of {limit} MB. Pass its data as an input instead.")
    source, root = _parse_cell(source)
    if root.has_error:
        return Script(code, error_line=first_error(root).start_point.row + 1)
    survey = Survey(root)
    if imports := survey.nodes.get("import_statement"):
        advice = "A cell is not a module, so it has no import statement. Use `const lib = await import(url)`."
        raise Script(code).syntax_error(advice, imports[0].start_point.row + 1)

    splices = _Splices()
    if _is_strict(root):  # Said again, since it counts only ahead of all that is spliced in.
        splices.prelude = '"use strict";'
    declarations = list(_declarations(survey))
    declared = {name: None for node in declarations for name in _names_declared_by(node)}
    _return_last_value(splices, root)
    if not bridge:
        for node in declarations:
            _keep(splices, node)
    parameters = _parameters(survey, bridge, set(declared))
    if _guard_awaits(splices, survey):
        parameters.append(_GUARD)
    _call_without_scope(splices, survey, set(parameters))
    loops = survey.has("while_statement", "do_statement", "for_statement")
    return Script(
        code,
        splices.apply(source),
        tuple(parameters),
        () if bridge else tuple(declared),
        tuple({text_of(field(node, "argument")) for node in _typeof_checks(survey)}),
        loops and (_GUARD in parameters or survey.has(*FUNCTIONS, "for_in_statement")),
        survey.has("import"),
        not (bridge or loops or survey.has(*_TAKES_TIME)),
        how_it_sends(survey) if bridge else Sending(),
    )


_compile_cached = functools.lru_cache(maxsize=256)(_compile)


def _parse_cell(source: bytes) -> tuple[bytes, Node]:
    """As in the console, a cell that can be read as an object is one."""
    bare = source.rstrip().rstrip(b";")
    if bare.lstrip().startswith(b"{") and bare.endswith(b"}"):
        wrapped = b"(" + bare + b")"
        if not (root := parse(wrapped)).has_error and len(children_of(root)) == 1:
            return wrapped, root
    return source, parse(source)


def _is_strict(root: Node) -> bool:
    return any(
        first.type == "expression_statement"
        and text_of(children_of(first)[0]) in ('"use strict"', "'use strict'")
        for first in children_of(root)[:1]
    )


class _Splices:
    """Edits by byte position. Wrappers nest, so the longer node's opens first and closes last."""

    def __init__(self) -> None:
        self.prelude = ""
        self._edits: list[tuple[int, int, int, int, int, str]] = []

    def wrap(self, node: Node, before: str, after: str) -> None:
        start, end, turn = node.start_byte, end_of(node), len(self._edits)
        self._edits += (start, 1, -end, turn, start, before), (end, 0, -start, -turn, end, after)

    def replace(self, node: Node, text: str) -> None:
        self._edits.append((node.start_byte, 2, 0, 0, node.end_byte, text))

    def apply(self, source: bytes) -> str:
        pieces, done = [self.prelude.encode()], 0
        for start, _, _, _, end, text in sorted(self._edits):
            pieces += source[done:start], text.encode()
            done = end
        return b"".join([*pieces, source[done:]]).decode()


def _return_last_value(splices: _Splices, root: Node) -> None:
    pending: list[Node | None] = [root]
    while pending:
        match (node := pending.pop()) and node.type:
            case "expression_statement" if node:
                splices.wrap(children_of(node)[0], " return(", ")")
            case "program" | "statement_block" | "else_clause" if node:
                pending += children_of(node)[-1:]
            case "if_statement" if node:
                pending += node.child_by_field_name("consequence"), node.child_by_field_name("alternative")
            case "try_statement" | "catch_clause" if node:
                pending += node.child_by_field_name("body"), node.child_by_field_name("handler")
            case "switch_statement" if node:
                pending += _switch_endings(node)


def _switch_endings(switch: Node) -> Iterator[Node]:
    """The statement before each `break`, and the last one."""
    cases = children_of(field(switch, "body"))
    for case in cases:
        body = [node for node in case.children_by_field_name("body") if not node.is_extra]
        while body and body[-1].type == "statement_block":
            body += children_of(body.pop())
        if body and body[-1].type == "break_statement":
            yield from body[-2:-1]
        elif case == cases[-1]:
            yield from body[-1:]


def _declarations(survey: Survey) -> Iterator[Node]:
    """The declarations that belong to the cell as a whole."""
    kinds = FUNCTION_DECLARATIONS | {"lexical_declaration", "class_declaration"}
    yield from (node for node in survey.root.named_children if node.type in kinds)
    yield from survey.outside_functions["variable_declaration"]
    for loop in survey.outside_functions["for_in_statement"]:
        if text_of(loop.child_by_field_name("kind")) == "var":
            yield loop


def _names_declared_by(node: Node) -> Iterator[str]:
    if node.type in ("lexical_declaration", "variable_declaration"):
        for declarator in children_of(node):
            yield from names_bound_by(field(declarator, "name"))
    else:
        yield from names_bound_by(field(node, "left" if node.type == "for_in_statement" else "name"))


def _keep(splices: _Splices, node: Node) -> None:
    """Turn a declaration into an assignment."""
    if node.type == "for_in_statement":
        splices.replace(field(node, "kind"), "")
    elif node.type == "class_declaration":
        splices.wrap(node, f"{text_of(field(node, 'name'))}=", ";")
    elif node.type in FUNCTION_DECLARATIONS:
        # Still declared, so that it is hoisted; but renamed, so that it does not hide the kept one.
        name = text_of(field(node, "name"))
        splices.replace(field(node, "name"), f"{name}$")
        splices.prelude += f'{name}=({{}}).constructor.defineProperty({name}$,"name",{{value:"{name}"}});'
    else:
        declarators = children_of(node)
        splices.replace(node.children[0], "void(")
        splices.wrap(declarators[-1], "", ")" if node.children[-1].type == ";" else ");")
        for declarator in declarators:
            if node.type == "lexical_declaration" and not declarator.child_by_field_name("value"):
                splices.wrap(declarator, "", "=void 0")


def _parameters(survey: Survey, bridge: bool, declared: set[str]) -> list[str]:
    """A name that the script declares or assigns is left to mean what it would in the console."""
    assigned = {
        text_of(target)
        for node in survey.nodes["assignment_expression"]
        if (target := field(node, "left")).type == "identifier"
    }
    bindable = _BINDABLE | _BRIDGE_NAMES if bridge else _BINDABLE
    return sorted((bindable & survey.mentions.keys()) - declared - assigned)


def _typeof_checks(survey: Survey) -> Iterator[Node]:
    for node in survey.nodes["unary_expression"]:
        if node.children[0].type == "typeof" and field(node, "argument").type == "identifier":
            yield node


def _guard_awaits(splices: _Splices, survey: Survey) -> bool:
    """Pass what is awaited through the run, which can then stop the code wherever it waits."""
    awaits = survey.nodes["await_expression"]
    for node in awaits:
        splices.wrap(children_of(node)[0], f" {_GUARD_CALL}", f",{node.start_point.row + 1})")
    loops = [
        loop
        for loop in survey.nodes["for_in_statement"]
        if loop.children[1].type == "await" and text_of(field(loop, "right")) != "messages"
    ]
    for loop in loops:
        splices.wrap(field(loop, "body"), f"{{await {_GUARD_CALL});", "}")
    return bool(awaits or loops)


def _call_without_scope(splices: _Splices, survey: Survey, parameters: set[str]) -> None:
    """Inside `with`, `f()` would get the scope as `this`, which a kept `window.fetch` rejects."""
    statement_starts = {node.start_byte for node in survey.nodes["expression_statement"]}
    # The script's own `with` is there to give its object as `this`.
    own_scopes = [field(node, "body").byte_range for node in survey.nodes["with_statement"]]
    as_written = {"eval", "await", "yield", "async", *parameters}
    for call in survey.nodes["call_expression"]:
        if own_scopes and any(start <= call.start_byte < end for start, end in own_scopes):
            continue
        callee = field(call, "function")
        if callee.type == "identifier" and text_of(callee) not in as_written:
            # A statement that began with a bracket would continue the line before it.
            splices.wrap(callee, "0,(0," if callee.start_byte in statement_starts else "(0,", ")")
