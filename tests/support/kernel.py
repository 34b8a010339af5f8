"""A real IPython kernel, with each output filed under the cell where a front end would show it."""

from __future__ import annotations

import os
import queue
import re
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import KernelManager

from .waits import UNIT

PATIENCE = 40 * UNIT
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


@dataclass
class Cell:
    """A cell and its outputs. A display that is updated changes in place, as it does on screen."""

    id: str
    outputs: list[dict[str, Any]] = field(default_factory=list)
    done: bool = False
    messages: int = 0
    updates: int = 0

    @property
    def text(self) -> str:
        """All that the cell shows, as plain text without colours."""
        parts = [
            output.get("text") or "\n".join(output.get("traceback") or [output["data"]["text/plain"]]) + "\n"
            for output in self.outputs
        ]
        return _COLOUR.sub("", "".join(parts)).strip()

    @property
    def html(self) -> str:
        return "".join(output.get("data", {}).get("text/html", "") for output in self.outputs)

    @property
    def error(self) -> str | None:
        """The class name of the error that failed the cell."""
        return next((output["ename"] for output in self.outputs if "ename" in output), None)


class _ThisPython(KernelManager):
    @property
    def kernel_spec(self) -> KernelSpec:
        return KernelSpec(argv=[sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"])


class Kernel:
    """Runs in `folder`, which also holds its IPython profile and its BROWSER_MAGIC_HOME."""

    def __init__(self, folder: Path, env: Mapping[str, str] | None = None) -> None:
        own = {"IPYTHONDIR": str(folder / "ipython"), "BROWSER_MAGIC_HOME": str(folder / "home")}
        self.folder = folder
        self.manager = _ThisPython(connection_file=str(folder / "kernel.json"))
        if os.name == "posix":  # Free ports can be taken by another test before the kernel binds them.
            self.manager.transport, self.manager.ip = "ipc", str(folder / "k")
        self.manager.start_kernel(cwd=str(folder), env={**os.environ, **own, **(env or {})})
        self.client = self.manager.blocking_client()
        self.client.start_channels()
        self.client.wait_for_ready(PATIENCE)
        self._cells: dict[str, Cell] = {}
        self._displays: dict[str, tuple[Cell, dict[str, Any]]] = {}

    def start(self, code: str, cell_id: str | None = None) -> Cell:
        """Send a cell, without waiting for it. JupyterLab gives a `cell_id`; nbclient does not."""
        content = {"code": code, "silent": False, "stop_on_error": False}
        request = self.client.session.msg("execute_request", content, metadata={"cellId": cell_id})
        self.client.shell_channel.send(request)
        cell = Cell(request["msg_id"])
        self._cells[cell.id] = cell
        return cell

    def attempt(self, code: str, cell_id: str | None = None) -> Cell:
        """Run a cell that may fail."""
        cell = self.start(code, cell_id)
        self.until(lambda: cell.done)
        return cell

    def run(self, code: str, cell_id: str | None = None) -> Cell:
        """Run a cell that must succeed."""
        cell = self.attempt(code, cell_id)
        assert not cell.error, f"{code}\n{cell.text}"
        return cell

    def until(self, condition: Callable[[], object]) -> None:
        """Take in output until `condition()` holds."""
        deadline = time.monotonic() + PATIENCE
        while not condition():
            if time.monotonic() > deadline:
                shown = [cell.text[-1000:] for cell in list(self._cells.values())[-3:]]
                raise AssertionError(f"Gave up waiting. The last cells show: {shown}")
            try:
                self._file(self.client.get_iopub_msg(timeout=0.05))
            except queue.Empty:
                continue

    def _file(self, message: dict[str, Any]) -> None:
        kind, content = message["msg_type"], message["content"]
        cell = self._cells.get(message["parent_header"].get("msg_id"))
        if cell is None:
            return
        cell.messages += 1
        display = (content.get("transient") or {}).get("display_id")
        if kind == "status":
            cell.done = content["execution_state"] == "idle"
        elif kind == "update_display_data" and display in self._displays:
            owner, output = self._displays[display]
            owner.updates += 1
            output.update(content)
        elif kind in ("stream", "display_data", "execute_result", "error"):
            cell.outputs.append(content)
            if display:
                self._displays[display] = cell, content

    def reply_to(self, request: str) -> dict[str, Any]:
        while (reply := self.client.get_shell_msg(timeout=PATIENCE))["parent_header"]["msg_id"] != request:
            pass
        return reply["content"]

    def complete(self, code: str) -> list[str]:
        """What `code` can become when Tab is pressed at its end."""
        reply = self.reply_to(self.client.complete(code))
        return [code[: reply["cursor_start"]] + match for match in reply["matches"]]

    def __enter__(self) -> Kernel:
        return self

    def __exit__(self, *_: object) -> None:
        self.client.stop_channels()
        self.manager.shutdown_kernel(now=not self.manager.is_alive())
