"""Run a notebook in a real kernel against a headless browser of its own, and print what its cells show."""

import os
import sys
import tempfile
import textwrap
from pathlib import Path

import nbformat
from jupyter_client import AsyncKernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError

from browser_magic.backends.cdp.launch import launch


def run(path: Path) -> int:
    notebook = nbformat.read(path, as_version=4)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["BROWSER_MAGIC_HOME"] = folder
        browser = launch(headless=True, detached=True)
        os.environ["BROWSER_MAGIC_ENDPOINT"] = browser.endpoint
        kernel = AsyncKernelManager(transport="ipc", ip=f"{folder}/kernel")
        try:
            client = NotebookClient(notebook, kernel, timeout=120, resources={"metadata": {"path": folder}})
            client.execute(cleanup_kc=True)
        except CellExecutionError:
            return 1
        finally:
            browser.transport.send(b'{"id":1,"method":"Browser.close"}')
            list(browser.transport.messages())
            for cell in notebook.cells:
                if cell.get("execution_count"):
                    show(cell)
    return 0


def show(cell: nbformat.NotebookNode) -> None:
    print(textwrap.indent(cell.source, "│ ", lambda _: True))
    for output in cell.outputs:
        text = output.get("text") or "\n".join(output.get("traceback", []))
        print((text or output.get("data", {}).get("text/plain", "")).rstrip())
    print()


if __name__ == "__main__":
    sys.exit(run(Path(sys.argv[1])))
