"""`inspect`, `screenshot`, `html` and `computed`."""

import io

import pytest
from PIL import Image

import browser_magic as bm
from tests.support import Chrome, Response

RED = (255, 0, 0)


def picture(image):
    return Image.open(io.BytesIO(image)).convert("RGB")


def test_a_blank_page_has_added_nothing(tab):
    tab.eval("const mine = 1")
    assert tab.inspect() == {"globals": [], "frames": [], "requests": [], "notes": []}


def test_inspect_gives_names_and_sizes_but_no_values(show, site):
    site.add("/api/rows", [1])
    site.add("/inner", "<p>")
    tab = show(f"""<iframe name=report src="{site.other_url}/inner?key=s3cret"></iframe><script>
        var rows = [{{id: 1, name: 's3cret'}}, {{}}]; const token = 's3cret'; let lookup = new Map([[1, 2]])
        window.api = new (class Client {{ secret = 's3cret'; query() {{}} }})()
        Object.defineProperty(window, 'trap', {{get() {{ document.title = 'ran' }}}})</script>""")
    tab.eval("for (const n of [1, 2]) await magic.fetch(`/api/rows?page=${n}&key=s3cret`)")
    report = tab.inspect()
    assert {row["name"]: (row["type"], row["size"], row["members"]) for row in report["globals"]} == {
        "rows": ("Array", 2, ["id", "name"]),
        "token": ("string", 6, []),
        "lookup": ("Map", 1, []),
        "api": ("Client", 1, ["secret", "query()"]),
        "trap": ("getter", None, []),
    }
    assert report["frames"] == [{"name": "report", "url": f"{site.other_url}/inner"}]
    assert report["requests"] == [
        {"url": f"{site.url}/api/rows", "params": ["page", "key"], "calls": 2, "bytes": 6}
    ]
    assert "s3cret" not in f"{dict(report)} {report}"
    assert tab.eval("document.title") == "Page"


def test_html_and_computed(show):
    tab = show("<p style='color: red; font-size: 20px; --Gap: 2px'>a &amp; <b>b</b></p>")
    assert tab.html("p b") == "<b>b</b>"
    assert tab.computed("p", ["color", "fontSize", "--Gap"]) == {
        "color": "rgb(255, 0, 0)",
        "fontSize": "20px",
        "--Gap": "2px",
    }
    assert tab.computed("p", "display, margin") == {"display": "block", "margin": "20px 0px"}
    assert tab.computed("p")["font-size"] == "20px"
    with pytest.raises(bm.TabError, match="no CSS property `colour`"):
        tab.computed("p", ["colour"])
    for read in (tab.html, tab.computed, tab.screenshot):
        with pytest.raises(bm.TabError, match=r"No element matches `p\[title='\"\)'\]`"):
            read("p[title='\")']")


def test_screenshots(show, tmp_path):
    tab = show("""<style>body {margin: 0}
        i {display: block; width: 40px; height: 30px; background: red}</style>
        <div style="height: 2000px"></div>
        <div style="height: 100px; overflow: auto"><p style="height: 500px"></p><i></i></div>
        <i id=tall style="height: 1500px"></i><b hidden></b>""")
    assert picture(tab.screenshot("i")).getcolors() == [(40 * 30, RED)]
    assert picture(tab.screenshot("#tall")).getcolors() == [(40 * 1500, RED)]
    assert tab.eval("[scrollY, document.querySelector('p').parentNode.scrollTop]") == [0, 0]
    assert picture(tab.screenshot()).height == tab.eval("innerHeight")
    assert picture(tab.screenshot(full=True)).height == 3600
    image = tab.screenshot(save=tmp_path / "a.jpg")
    assert (image.mime, image[:2], (tmp_path / "a.jpg").read_bytes()) == ("image/jpeg", b"\xff\xd8", image)
    with pytest.raises(bm.TabError, match="has no size"):
        tab.screenshot("b")


def test_a_picture_that_cannot_be_encoded_is_an_error(show):
    tab = show("<div style='width: 8px; height: 66000px'></div>")
    with pytest.raises(bm.TabError, match=r"too large.*take a PNG"):
        tab.screenshot("div", jpeg=True)


def test_animations_are_held_still_and_then_go_on(show):
    tab = show("""<style>@keyframes fade {from {background: red} to {background: blue}}</style>
        <div style="width: 9px; height: 9px; animation: fade 1000s linear infinite"></div>""")
    tab.eval("const [fade] = document.getAnimations(); fade.currentTime = 500_000")
    assert picture(tab.screenshot("div")).getpixel((4, 4)) == RED
    assert tab.eval("[fade.playbackRate, fade.playState, fade.currentTime >= 500_000]") == [
        1,
        "running",
        True,
    ]
    assert picture(tab.screenshot("div", freeze=False)).getpixel((4, 4))[2] > 100


@pytest.mark.usefixtures("display")
def test_a_tab_behind_the_notebooks_own_in_a_visible_browser(site):
    site.add("/export", Response(b"a,b", headers={"Content-Disposition": "attachment"}))
    page = "<p style='width: 40px; height: 30px'></p><a href=/export target=_blank>x</a>"
    with Chrome(headless=False) as chrome, bm.connect(chrome.endpoint) as browser:
        tab = browser.open(site.add("/page", page))
        browser.open(site.url).screenshot(timeout=20)
        tab.eval("await magic.sleep(500); document.querySelector('p').style.background = 'red'")
        assert picture(tab.screenshot("p", timeout=20)).getcolors() == [(40 * 30, RED)]
        assert tab.download("a", timeout=20).read() == b"a,b"
