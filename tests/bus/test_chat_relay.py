"""notebooks/chat_relay.ipynb, in a real kernel."""

import ast
import shutil
from pathlib import Path

import nbformat

from tests.support.kernel import Kernel

NOTEBOOKS = Path(__file__).parents[2] / "notebooks"


def test_each_question_is_asked_once_and_gets_the_finished_answer(tmp_path, own_chrome):
    shutil.copytree(NOTEBOOKS / "pages", tmp_path / "pages")
    cells = nbformat.read(NOTEBOOKS / "chat_relay.ipynb", as_version=4).cells
    with Kernel(tmp_path, {"BROWSER_MAGIC_ENDPOINT": own_chrome.endpoint}) as kernel:
        shown = {cell.id: kernel.run(cell.source).text for cell in cells if cell.cell_type == "code"}
    assert shown["ask"] == "Let me count. That has 5 words."
    assert ast.literal_eval(shown["compare"]) == {
        "counter": "Let me count. That has 5 words.",
        "speller": "Let me count. That has 17 letters.",
    }
    asked, broadcast = "How long is this question?", "Which of you is right?"
    assert ast.literal_eval(shown["asked"]) == ([asked, broadcast], [broadcast], [])
