"""Everything that is registered with IPython, and how each piece is taken out again."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from IPython.core.inputtransformer2 import cell_magic
from IPython.core.magic import needs_local_scope, no_var_expand

from .. import progress
from . import bridge_magics, browser_magics, data_magics, eval_magics, hub_magics  # noqa: F401
from .commands import COMMANDS, VIEWS, Call, help_of, resolve
from .completion import matcher_for
from .markup import View
from .workspace import Workspace

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell


class _ScriptCells:
    """Takes a JavaScript cell before IPython tidies it as pasted Python, which drops a leading `>>>`."""

    #: Keeps it out of the terminal's check of whether a cell is complete, which looks for the `%%`.
    has_side_effects = True

    def __call__(self, lines: list[str]) -> list[str]:
        head, *body = [*itertools.dropwhile(str.isspace, lines)] or [""]
        title = head.strip().partition(" ")[0]
        if title.startswith("%%") and title in COMMANDS and COMMANDS[title].runs_scripts:
            return list(cell_magic([head.lstrip(), *body]))  # type: ignore[no-untyped-call]
        return lines


class Extension:
    def __init__(self, shell: InteractiveShell) -> None:
        self.workspace = workspace = Workspace(shell)
        self._shell: Any = shell
        self._undo: list[Callable[[], object]] = []

        for title in COMMANDS:
            if " " not in title:
                self._add_magic(title)
        for class_name, draw in VIEWS.items():
            self._add_view(class_name, draw)
        self._add_printer("browser_magic.feed.Feed", workspace.show_feed)
        self._add_event("pre_run_cell", workspace.begin_cell)
        self._add_event("post_run_cell", workspace.end_cell)
        self._add_to(self._shell.configurables, workspace.settings)
        self._add_to(self._shell.Completer.custom_matchers, matcher_for(workspace))
        self._add_to(self._shell.input_transformers_cleanup, _ScriptCells(), first=True)
        if workspace.publisher:
            usual, progress.new_line = progress.new_line, workspace.publisher.progress_line
            self._undo.append(lambda: setattr(progress, "new_line", usual))

    def unload(self) -> None:
        while self._undo:
            self._undo.pop()()
        self.workspace.close()

    def _add_magic(self, title: str) -> None:
        @no_var_expand
        @needs_local_scope
        def magic(line: str, body: str | None = None, *, local_ns: Mapping[str, Any]) -> Any:
            return self._run(title, line, body, local_ns)

        magic.__doc__ = help_of(COMMANDS[title])
        magic.__name__ = name = title.lstrip("%")
        table = self._shell.magics_manager.magics["cell" if title.startswith("%%") else "line"]
        table[name] = magic
        self._undo.append(lambda: table.pop(name, None))

    def _run(self, title: str, line: str, body: str | None, local_names: Mapping[str, Any]) -> Any:
        command, line = resolve(title, line)
        if line.strip() in ("-h", "--help"):
            print(help_of(command))
            return None
        call = Call(self.workspace, body, local_names)
        call.given = command.syntax.parse(line, call.evaluate)
        try:
            return command.run(call)
        except KeyboardInterrupt as interrupt:
            # Our frames would say nothing to the user.
            lines = [f"\x1b[31mKeyboardInterrupt\x1b[0m in {title}", *getattr(interrupt, "__notes__", ())]
            vars(interrupt)["_render_traceback_"] = lambda: lines
            raise

    def _add_view(self, class_name: str, draw: Callable[[Any], View]) -> None:
        def display(value: Any) -> None:
            if not self.workspace.publisher:
                print()  # A terminal has just written `Out[1]: `, which would shift a table's first line.
            self.workspace.show(draw(value))

        self._add_printer(class_name, display)

    def _add_printer(self, class_name: str, printer: Callable[[Any], object]) -> None:
        formatter = self._shell.display_formatter.ipython_display_formatter
        formatter.for_type(class_name, printer)
        self._undo.append(lambda: formatter.pop(class_name, None))

    def _add_event(self, event: str, handler: Callable[[Any], None]) -> None:
        self._shell.events.register(event, handler)
        self._undo.append(lambda: self._shell.events.unregister(event, handler))

    def _add_to(self, items: list[Any], item: Any, first: bool = False) -> None:
        items.insert(0 if first else len(items), item)
        self._undo.append(lambda: items.remove(item))
