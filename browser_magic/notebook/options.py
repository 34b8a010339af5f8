"""Options that several magics share, and converters for their values."""

from __future__ import annotations

import keyword

from ..durations import seconds
from .syntax import Option
from .workspace import Workspace


def count(text: str) -> int:
    if not text.replace("_", "").isdecimal() or not int(text):
        raise ValueError("give a whole number from 1 up.")
    return int(text)


def variable(text: str) -> str:
    if not text.isidentifier() or keyword.iskeyword(text):
        raise ValueError("give a name that a Python variable can have.")
    return text


def names(text: str) -> list[str]:
    """`a,b` as a list."""
    return [name for part in text.split(",") if (name := part.strip())]


TAB = Option(
    "-t --tab TAB",
    "the tab to use this once: its number, name, or part of its title or URL",
    choices=Workspace.tab_names,
)
FRAME = Option("--frame F", "a frame of the tab: its name, or part of its URL")
OUT = Option("-o --out NAME", "store the result in this Python variable", convert=variable)
DF = Option("--df", "make a DataFrame of the result")
TIMEOUT = Option("--timeout SECONDS", "give up, and stop the work, after this long", convert=seconds)
