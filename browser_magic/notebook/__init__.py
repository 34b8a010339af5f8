"""The notebook face: magics, live output and completion. `%load_ext browser_magic` starts here."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell
    from IPython.display import JSON

    from .extension import Extension

_loaded: dict[InteractiveShell, Extension] = {}


def load_ipython_extension(shell: InteractiveShell) -> None:
    from .extension import Extension

    if shell not in _loaded:
        _loaded[shell] = Extension(shell)


def unload_ipython_extension(shell: InteractiveShell) -> None:
    if extension := _loaded.pop(shell, None):
        extension.unload()


def roll_call() -> JSON:
    """For the labextension, after its page is loaded: draws every card again, and lists their ids."""
    from IPython.display import JSON

    ids = [id for extension in _loaded.values() for id in extension.workspace.painter.roll_call()]
    return JSON(ids)  # type: ignore[no-untyped-call]
