"""notebooks/chat_relay.ipynb, in a real kernel."""

import ast
import json
import shutil

from tests.support.kernel import Kernel
from tests.support.notebooks import NOTEBOOKS


def test_each_question_is_asked_once_and_gets_the_finished_answer(tmp_path, own_chrome):
    shutil.copytree(NOTEBOOKS / "pages", tmp_path / "pages")
    cells = json.loads((NOTEBOOKS / "chat_relay.ipynb").read_text())["cells"]
    with Kernel(tmp_path, {"BROWSER_MAGIC_ENDPOINT": own_chrome.endpoint}) as kernel:
        shown = {
            cell["id"]: kernel.run("".join(cell["source"])).text
            for cell in cells
            if cell["cell_type"] == "code"
        }
    assert shown["ask"] == "Let me count. That has 5 words."
    assert ast.literal_eval(shown["compare"]) == {
        "counter": "Let me count. That has 5 words.",
        "speller": "Let me count. That has 17 letters.",
    }
    asked, broadcast = "How long is this question?", "Which of you is right?"
    assert ast.literal_eval(shown["asked"]) == ([asked, broadcast], [broadcast], [])
