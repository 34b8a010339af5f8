"""Outputs that can be drawn again from any thread, while other cells run."""

from __future__ import annotations

import uuid
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from .markup import MUTED, View, line

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell


class Publisher:
    """Talks to the front ends of a kernel."""

    def __init__(self, shell: InteractiveShell) -> None:
        self._shell: Any = shell
        self.note_cell()

    def note_cell(self) -> None:
        """Remember the running cell. nbclient and VS Code drop an update whose parent is any other."""
        self._request = self._shell.kernel.get_parent()

    def show(self, view: View, mark: dict[str, Any] | None = None) -> Slot:
        """Add `view` to the running cell's output. With a `mark`, the labextension looks after it."""
        captured = not hasattr(self._shell.display_pub, "session")
        slot = Slot(self, view, None if captured else self._request.get("metadata", {}).get("cellId"))
        if mark is not None:
            slot.metadata = {"browser_magic": {"id": slot.id, "cell": slot.cell, **mark}}
        self._shell.display_pub.publish(view.bundle(), slot.metadata, transient={"display_id": slot.id})
        return slot

    def update(self, slot: Slot, data: dict[str, str]) -> None:
        # Not through display_pub: another cell's %%capture replaces it, and it picks its own parent.
        kernel = self._shell.kernel
        content = {"data": data, "metadata": slot.metadata, "transient": {"display_id": slot.id}}
        kernel.session.send(
            kernel.iopub_socket, "update_display_data", content, self._request, ident=b"display_data"
        )

    def progress_line(self) -> Callable[[str], None]:
        """A line for `progress.new_line`."""
        slot = self.show(line(""))
        return lambda text: self.update(slot, line(text, MUTED).bundle() if text else {"text/plain": ""})


class Slot:
    """One output of a cell, whose id is `cell` where the front end gives one."""

    def __init__(self, publisher: Publisher, view: View, cell: str | None) -> None:
        self.id = uuid.uuid4().hex
        self.view = view
        self.cell = cell
        self.metadata: dict[str, Any] = {}
        self._publisher = publisher

    def draw(self, view: View) -> None:
        self.view = view
        self._publisher.update(self, view.bundle())
