"""What of a page's own data every backend can reach."""

import pytest

import browser_magic as bm
from tests.support import Response

BIG = 9007199254740993


def test_fetch(page, site):
    site.add("/rows", lambda request: [[{"id": BIG}], []][int(request.query["p"])])
    assert page.fetch("/rows?p=0", page="p") == page.eval("magic.fetch('/rows?p=0')") == [{"id": BIG}]
    assert page.fetch_all(["/rows?p=1", "/rows?p=0"]) == [[], [{"id": BIG}]]
    assert page.fetch(site.add("/echo", lambda request: request.body), data=b"\x00\xff").read() == b"\x00\xff"
    site.add("/login", "<input type=password>")
    for location in ("/login", f"{site.other_url}/login"):
        with pytest.raises(bm.FetchError, match="sign-in page"):
            page.fetch(site.add("/expired", Response("", 302, {"Location": location})))
    with pytest.raises(bm.FetchError, match="refused by CORS"):
        page.fetch(f"{site.other_url}/rows?p=0")


def test_reading_and_filling_the_page(page):
    page.eval("""
        document.body.innerHTML = '<p contenteditable style="color: red"></p><input><button></button>'
        window.rows = [{id: 1}]
        const [input, button] = document.querySelectorAll('input, button')
        button.onclick = () => magic.fill('p', input.value)
        const text = magic.settled('p', {quiet: 1})
        magic.fill('input', '<b>'); magic.click('button')""")
    assert page.eval("text") == "<b>"
    assert "&lt;b&gt;" in page.html("p")
    assert page.computed("p", ["color"]) == {"color": "rgb(255, 0, 0)"}
    added = [row for row in page.inspect()["globals"] if row["name"] not in ("browserMagic", "dial")]
    assert added == [{"name": "rows", "type": "Array", "size": 1, "members": ["id"]}]
    with pytest.raises(bm.TabError, match="No element matches"):
        page.html("#absent")


@pytest.mark.parametrize("backend", ["dial-in-chromium"])
def test_what_needs_cdp_names_the_way_that_works(page):
    for call, way in [(page.watch, "bridge"), (page.download, "tab.fetch"), (page.screenshot, "tab.html")]:
        with pytest.raises(bm.Unsupported, match=way):
            call()
