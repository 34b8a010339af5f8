"""Building blocks for output, as HTML and as plain text. A `str` is always escaped; only `Markup` is not.

Styles are inline, with inherited colour and grey borders: untrusted notebooks lose `<style>` and CSS
variables, and the same markup must suit light and dark themes.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from markupsafe import Markup

from ..plaintext import aligned, printable

RULE = "1px solid rgba(128,128,128,0.35)"
TINT = "background-color:rgba(128,128,128,0.1)"
MUTED = "color:#888"
MONO = "font-family:Menlo,Consolas,'DejaVu Sans Mono',monospace;font-size:12px"
GREEN, AMBER, RED, GREY = "#2da44e", "#c98a1b", "#e5534b", "#888"

_CELL = "text-align:left;vertical-align:top;padding:2px 10px;border:none;max-width:none"
# Control characters would drive a terminal, and a lone surrogate cannot be encoded.


def clip(text: str, width: int) -> str:
    """`text` on one line of at most `width` characters."""
    return (text if len(text) <= width else f"{text[: width - 1]}…").replace("\n", "↵")


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def tag(name: str, *children: Any, **attributes: object) -> Markup:
    """An element. Write `class_` for `class`."""
    pairs = [Markup(' {}="{}"').format(key.rstrip("_"), value) for key, value in attributes.items()]
    return Markup("<{0}{1}>{2}</{0}>").format(name, Markup().join(pairs), Markup().join(children))


def muted(text: object) -> Markup:
    return tag("span", text, style=MUTED)


@dataclass(frozen=True, repr=False)
class View:
    """Something to display. Return one from a magic, or give `bundle()` from a `_repr_mimebundle_`."""

    text: str
    html: Markup

    def bundle(self) -> dict[str, str]:
        # Without these classes MathJax would set `$20 now $17` as a formula.
        html = tag("div", self.html, class_="browser-magic mathjax_ignore tex2jax_ignore")
        return {"text/plain": printable(self.text), "text/html": printable(str(html))}

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return self.bundle()

    def __repr__(self) -> str:
        return printable(self.text)


def line(text: str, style: str = "") -> View:
    """A paragraph, which keeps its line breaks."""
    return View(text, tag("div", text, style=f"white-space:pre-wrap;margin:4px 0;{style}"))


def stack(*views: View) -> View:
    """Views one below the other."""
    return View("\n".join(view.text for view in views), Markup().join(view.html for view in views))


def html_row(cells: Sequence[object], style: str = "", element: str = "td", span: int = 1) -> Markup:
    """A row whose last cell is `span` columns wide. Short text is not wrapped."""

    def cell(content: object, **attributes: object) -> Markup:
        wrapping = "white-space:nowrap;" if len(str(content)) <= 40 else ""
        return tag(element, content, style=f"{_CELL};{wrapping}{style}", **attributes)

    last = cell(cells[-1], colspan=span) if span > 1 else cell(cells[-1])
    return tag("tr", *map(cell, cells[:-1]), last, style="background-color:transparent")


def html_table(header: Sequence[str], rows: Iterable[Markup], style: str = "") -> Markup:
    head = (
        html_row(header, f"font-weight:600;white-space:nowrap;border-bottom:{RULE}", "th") if header else ""
    )
    style = f"border-collapse:collapse;border:none;table-layout:auto;margin:4px 0;color:inherit;{style}"
    return tag("div", tag("table", tag("tbody", head, *rows), style=style), style="overflow-x:auto")


def table(header: Sequence[str], rows: Sequence[Sequence[object]], marked: int | None = None) -> View:
    """Rows of cells, shown as `str` gives them. The row numbered `marked` stands out."""
    cells = [[clip(str(cell), 100) for cell in row] for row in rows]
    grid = [list(header), *cells] if header else cells
    text = "\n".join(aligned(grid))
    styled = (
        html_row(row, f"font-weight:600;{TINT}" if at == marked else "") for at, row in enumerate(cells)
    )
    return View(text, html_table(header, styled, "font-size:13px"))
