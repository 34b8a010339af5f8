"""What a bridge's text says about its `send` and `messages`: when it is over, and what answers a question."""

from __future__ import annotations

import enum
from typing import NamedTuple

from tree_sitter import Node

from .survey import FUNCTION_DECLARATIONS, FUNCTIONS, Survey, children_of, field, text_of

_CALLS_AT_ONCE = frozenset(
    """call apply every filter find findIndex findLast findLastIndex flatMap forEach from groupBy map
    reduce reduceRight replace replaceAll some sort toSorted Promise""".split()  # noqa: SIM905
)


class Sending(NamedTuple):
    reads_messages: bool = False
    #: The script may send after it has returned.
    lingers: bool = False
    #: The first `send` after a message is taken can only be that message's answer.
    answers_by_send: bool = False


class _When(enum.IntEnum):
    IN_TURN = 0
    ALONGSIDE = 1  # While other parts of the script go on, but before it returns.
    ANY_TIME = 2


def how_it_sends(survey: Survey) -> Sending:
    when = _Timing(survey).of_name("send", is_async=False)
    reads = "messages" in survey.mentions
    properties = survey.nodes["property_identifier"] + survey.nodes["shorthand_property_identifier_pattern"]
    replies = "magic" in survey.mentions and any(text_of(node) == "reply" for node in properties)
    return Sending(reads, when is _When.ANY_TIME and not reads, when is _When.IN_TURN and not replies)


class _Timing:
    """When a function may be called, judged from every place that mentions it."""

    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self._visited: set[str] = set()
        self._last = children_of(survey.root)[-1:]

    def of_name(self, name: str, is_async: bool, declaration: Node | None = None) -> _When:
        if name in self._visited:
            return _When.IN_TURN
        self._visited.add(name)
        uses = (node for node in self._survey.mentions.get(name, ()) if node != declaration)
        return max((self._of_value(node, is_async) for node in uses), default=_When.IN_TURN)

    def _of_value(self, node: Node, is_async: bool) -> _When:
        """`node` is an expression whose value is the function."""
        parent = node.parent
        while parent and parent.type == "parenthesized_expression":
            node, parent = parent, parent.parent
        assert parent is not None
        if parent.type == "call_expression":
            return self._of_call(parent, is_async)
        if parent.type == "unary_expression":
            return _When.IN_TURN
        if parent.type == "variable_declarator" and (name := field(parent, "name")).type == "identifier":
            return self.of_name(text_of(name), is_async, name)
        if parent.type == "arguments" and (call := parent.parent):
            callee = call.child_by_field_name("function") or field(call, "constructor")
            method = text_of(callee.child_by_field_name("property") or callee)
            if method in _CALLS_AT_ONCE and not (is_async and method == "forEach"):
                return self._of_call(call, is_async)
        return _When.ANY_TIME

    def _of_call(self, call: Node, is_async: bool) -> _When:
        """An async function that nobody waits for may finish at any time."""
        when = _When.ANY_TIME if is_async else _When.IN_TURN
        node, is_direct = call, True
        while (parent := node.parent) and parent.type not in FUNCTIONS:
            is_value = parent.type == "expression_statement" and parent in self._last
            if is_value or parent.type in ("await_expression", "return_statement"):
                when = min(when, _When.IN_TURN if is_direct else _When.ALONGSIDE)
            is_direct = is_direct and parent.type != "array"
            node = parent
        if parent is None:
            return when
        if parent.type == "arrow_function" and node.type != "statement_block":
            when = _When.IN_TURN
        # A function that hands a promise on is as good as async to its own callers.
        is_async = is_async or any(child.type == "async" for child in parent.children)
        if parent.type in FUNCTION_DECLARATIONS:
            name = field(parent, "name")
            return max(when, self.of_name(text_of(name), is_async, name))
        return (
            _When.ANY_TIME
            if parent.type == "method_definition"
            else max(when, self._of_value(parent, is_async))
        )
