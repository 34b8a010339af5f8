"""The task notebooks, each in a kernel of its own, against the real libraries."""

import re
from pathlib import Path

import pytest

from tests.support.kernel import Kernel
from tests.support.notebooks import NOTEBOOKS, code_cells

ROOT = Path(__file__).parents[1]
CHECKS = {
    "plotly_chart": """
assert traces == ["sales", "7-day mean"] and len(sales) == 120
drawn = tab.eval("chart.data[1].y")
assert drawn[6:] == sales["weekly"].tolist()[6:] and abs(drawn[6] - sum(sales["sales"][:7]) / 7) < 1e-9
assert tab.eval("chart.querySelectorAll('.scatterlayer .trace').length") == 2
assert "Plotly" in [row["name"] for row in tab.inspect()["globals"]]""",
    "ag_grid": """
assert stock["sku"].tolist() == [f"{n:05}" for n in range(1, 5000, 5)]
assert tab.eval("document.querySelectorAll('.ag-row').length") < 200""",
    "portal_api": """
assert orders["id"].tolist() == exported["id"].tolist() and orders["id"].nunique() == 2000
assert set(customers["country"]) == {"JP"} and len(customers) > 5
print(call.headers["authorization"].split()[1])""",
    "live_feed": """
assert frames.closed and ticks.closed and len(ticks.messages) >= 80
assert len(set(ticks.df()["price"]) & set(frames.df()["price"])) > 40 and len(axes.lines) == 4""",
}


@pytest.mark.parametrize("name", CHECKS)
def test_notebook(name, own_chrome, tmp_path):
    env = {"BROWSER_MAGIC_ENDPOINT": own_chrome.endpoint, "PYTHONPATH": str(NOTEBOOKS)}
    with Kernel(tmp_path, env) as kernel:
        cells = [kernel.run(source) for source in code_cells(name)]
        token = kernel.run(CHECKS[name]).text
    shown = str([cell.outputs for cell in cells])
    if name == "portal_api":
        assert token not in shown
    else:
        assert "image/png" in shown


def test_the_recipes_quote_the_notebooks():
    quoted = re.findall(
        r"```js\n(.*?)\n```", (ROOT / "docs/recipes.md").read_text(encoding="utf-8"), re.DOTALL
    )
    assert quoted
    assert set(quoted) <= {source for name in CHECKS for source in code_cells(name)}
