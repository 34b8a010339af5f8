"""One walk over a cell's syntax tree, which gathers what the compiler needs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

import tree_sitter_javascript
from tree_sitter import Language, Node, Parser

FUNCTION_DECLARATIONS = frozenset(["function_declaration", "generator_function_declaration"])
FUNCTIONS = FUNCTION_DECLARATIONS | {
    "arrow_function",
    "function_expression",
    "generator_function",
    "method_definition",
}

_LANGUAGE = Language(tree_sitter_javascript.language())
_NAMES = frozenset(["identifier", "shorthand_property_identifier", "undefined"])
_OWN_VARIABLES = FUNCTIONS | {"class_static_block"}


def parse(source: bytes) -> Node:
    return Parser(_LANGUAGE).parse(source).root_node


def text_of(node: Node | None) -> str:
    return (node.text or b"").decode() if node else ""


def field(node: Node, name: str) -> Node:
    """A child that the grammar guarantees."""
    child = node.child_by_field_name(name)
    assert child is not None
    return child


def children_of(node: Node) -> list[Node]:
    return [child for child in node.named_children if not child.is_extra and child.type != "empty_statement"]


def end_of(node: Node) -> int:
    """Where its code ends. A statement with no semicolon also takes in the comment after it."""
    while node.child_count and (code := [child for child in node.children if not child.is_extra]):
        node = code[-1]
    return node.end_byte


def names_bound_by(pattern: Node) -> Iterator[str]:
    if pattern.type in ("identifier", "shorthand_property_identifier_pattern"):
        yield text_of(pattern)
    elif inner := pattern.child_by_field_name("value" if pattern.type == "pair_pattern" else "left"):
        yield from names_bound_by(inner)
    else:
        for child in children_of(pattern):
            yield from names_bound_by(child)


def first_error(root: Node) -> Node:
    node = root
    while not node.is_error and (broken := next((child for child in node.children if child.has_error), None)):
        node = broken
    return node


class Survey:
    """`nodes` by type and `mentions` by name, in source order. `outside_functions` is a part of `nodes`."""

    def __init__(self, root: Node) -> None:
        self.root = root
        self.nodes: defaultdict[str, list[Node]] = defaultdict(list)
        self.outside_functions: defaultdict[str, list[Node]] = defaultdict(list)
        self.mentions: dict[str, list[Node]] = {}
        pending, function_end = [root], 0
        while pending:
            node = pending.pop()
            kind = node.type
            if kind in _NAMES:
                self.mentions.setdefault(text_of(node), []).append(node)
                continue
            self.nodes[kind].append(node)
            if node.start_byte >= function_end:
                self.outside_functions[kind].append(node)
                if kind in _OWN_VARIABLES:
                    function_end = node.end_byte
            pending += node.named_children[::-1]

    def has(self, *kinds: str) -> bool:
        return any(map(self.nodes.get, kinds))
