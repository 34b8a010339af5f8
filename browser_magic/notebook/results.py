"""How a magic's result reaches the user: in a variable, or as the cell's output."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..plaintext import printable
from . import preview

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell


class Results:
    """Abbreviates the display of the latest result. Other lists and dicts show as IPython has them."""

    def __init__(self, shell: InteractiveShell) -> None:
        self._shell = shell
        formatters: Any = shell.display_formatter
        self._text = formatters.formatters["text/plain"].singleton_printers
        self._html = formatters.formatters["text/html"].singleton_printers
        # Held, so that no other object gets its id.
        self._latest: Any = None

    def store(self, name: str, value: Any) -> None:
        self._shell.user_ns[name] = value
        print(printable(f"{name} = {preview.summary(value)}"))

    def abbreviate(self, value: Any) -> Any:
        self.forget()
        if type(value) in (list, dict, str, bytes):
            self._latest = value
            self._text[id(value)] = _print_text
            self._html[id(value)] = _as_html
        return value

    def forget(self) -> None:
        if self._latest is not None:
            self._text.pop(id(self._latest), None)
            self._html.pop(id(self._latest), None)
            self._latest = None


def _print_text(value: Any, printer: Any, cycle: bool) -> None:
    if view := preview.outline(value):
        printer.text(repr(view))
    elif usual := printer.type_pprinters.get(type(value)):
        usual(value, printer, cycle)
    else:
        printer.text(repr(value))


def _as_html(value: Any) -> str | None:
    view = preview.outline(value)
    return view.bundle()["text/html"] if view else None
