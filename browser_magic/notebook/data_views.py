"""How a notebook shows an inspection."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .commands import renders
from .markup import MONO, MUTED, View, clip, html_row, html_table, line, muted, stack, tag

if TYPE_CHECKING:
    from ..data.inspection import Inspection, Section

_ROWS = 40


@renders("browser_magic.data.inspection.Inspection")
def inspection_view(report: Inspection) -> View:
    parts = [_section(section) for section in report.sections()]
    return View(str(report), stack(*parts, *(line(note, MUTED) for note in report["notes"])).html)


def _section(section: Section) -> View:
    """The first rows, and the rest folded away."""
    title, header, rows = section
    heading = tag(
        "div", tag("b", title), " ", muted(len(rows) or "none"), style="margin-top:8px;font-size:13px"
    )
    cells = [html_row([clip(first, 100), *(muted(clip(cell, 90)) for cell in rest)]) for first, *rest in rows]
    tables = [html_table(header, cells[:_ROWS], MONO)] if rows else []
    if rest := cells[_ROWS:]:
        tables.append(
            tag("details", tag("summary", muted(f"{len(rest):,} more")), html_table(header, rest, MONO))
        )
    return View("", tag("div", heading, *tables))
