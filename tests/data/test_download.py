import threading

import pytest

import browser_magic as bm
from tests.support import UNIT, Response, eventually

CSV = "name\nMüller\n".encode("cp1252")
ATTACHMENT = Response(
    CSV, headers={"Content-Type": "text/csv", "Content-Disposition": "attachment; filename=a.csv"}
)
BLOB_URL = f"window.URL.createObjectURL(new Blob([new Uint8Array({list(CSV)})]))"
SAVE = """<script>function save(href) {
    Object.assign(document.createElement('a'), {href, download: 'a.csv'}).click()
    URL.revokeObjectURL(href) }</script>"""
BUILT = f'{SAVE}<button onclick="save({BLOB_URL})"></button>'


@pytest.mark.parametrize(
    "page",
    [
        "<a href=/export>x</a>",
        "<a href=/export target=_blank>x</a>",
        "<a href=/plain download=a.csv>x</a>",
        "<form method=post action=/export><button></button></form>",
        "<iframe name=sink></iframe><a href=/export target=sink>x</a>",
        "<a href='data:text/csv,name%0AM%FCller%0A' download=a.csv>x</a>",
        f"<a download=a.csv>x</a><script>document.querySelector('a').href = {BLOB_URL}</script>",
        BUILT,
    ],
    ids=["link", "new tab", "download attribute", "form", "hidden frame", "data URL", "earlier Blob", "Blob"],
)
def test_the_file_is_caught_and_the_browser_still_saves_it(show, site, chrome, page):
    site.add("/export", ATTACHMENT)
    site.add("/plain", Response(CSV, headers={"Content-Type": "text/csv"}))
    folder = chrome.downloads
    before = set(folder.iterdir())
    tab = show(page)
    file = tab.download("a, button", timeout=20)
    assert (file.name, file.read()) == ("a.csv", CSV)
    assert len(site.seen("/export") + site.seen("/plain")) <= 1
    eventually(
        lambda: [
            path
            for path in set(folder.iterdir()) - before
            if path.suffix == ".csv" and path.read_bytes() == CSV
        ]
    )
    assert "native code" in tab.eval("String(URL.createObjectURL)")


@pytest.mark.parametrize("page", ["<a href=/export>x</a>", BUILT], ids=["link", "Blob"])
def test_a_button_in_a_cross_site_frame(show, site, page):
    site.add("/export", ATTACHMENT)
    site.add("/inner", page)
    tab = show(f"<iframe src={site.other_url}/inner></iframe>")
    assert tab.download("a, button", frame=tab.frame("inner"), timeout=20).read() == CSV


def test_a_blob_from_a_cross_site_frame_that_was_not_named(show, site):
    site.add("/inner", f"{BUILT}<script>onmessage = () => document.querySelector('button').click()</script>")
    tab = show(
        f"""<iframe src={site.other_url}/inner></iframe><a onclick="frames[0].postMessage(0, '*')">x</a>"""
    )
    with pytest.raises(bm.FetchError, match="--frame"):
        tab.download("a", timeout=20)


def test_it_waits_for_the_user_and_ignores_other_tabs(show, site, browser):
    site.add("/export", ATTACHMENT)
    site.add("/theirs", Response(b"other", headers={"Content-Disposition": "attachment"}))
    tab, other = show("<a href=/export>x</a>"), browser.open(site.add("/other", "<a href=/theirs>x</a>"))

    def person():
        eventually(lambda: "native code" not in tab.eval("String(URL.createObjectURL)"))
        other.eval("magic.click('a')")
        eventually(lambda: site.seen("/theirs"))
        tab.eval("await magic.sleep(200); magic.click('a')")

    thread = threading.Thread(target=person)
    thread.start()
    assert tab.download(timeout=30).read() == CSV
    thread.join()
    other.close()


@pytest.mark.parametrize("attribute", ["", "download"])
def test_an_expired_login_is_an_error_not_a_file(show, site, attribute):
    site.add("/login", "<input type=password>")
    site.add("/export", Response("", 302, {"Location": "/login"}))
    with pytest.raises(bm.FetchError, match=r"/login.*sign in again"):
        show(f"<a href=/export {attribute}>x</a>").download("a", timeout=20)


@pytest.mark.parametrize("target", ["_self", "_blank"])
def test_a_file_of_no_declared_length(show, site, target):
    site.add("/export", lambda _: Response(iter([CSV, CSV]), headers=ATTACHMENT.headers))
    assert show(f"<a href=/export target={target}>x</a>").download("a", timeout=20).read() == CSV * 2


@pytest.mark.parametrize("target", ["_self", "_blank"])
def test_a_download_that_breaks_off_or_is_too_large(show, site, target):
    for framing, cause in [
        ({"Content-Length": 100}, "broke off"),
        ({"Transfer-Encoding": "chunked"}, "broke off"),
        ({"Content-Length": 10**9}, "too large"),
    ]:
        headers = ATTACHMENT.headers | framing
        site.add("/export", lambda _, headers=headers: Response(iter([b"3\r\nabc\r\n"]), headers=headers))
        with pytest.raises(bm.FetchError, match=cause):
            show(f"<a href=/export target={target}>x</a>").download("a", timeout=20)


def test_a_blob_on_the_page_that_the_click_led_to(show, site):
    wrapped = "!String(URL.createObjectURL).includes('native')"
    click = f"setInterval(() => {wrapped} && document.querySelector('button').click(), 50)"
    site.add("/next", f"{BUILT}<script>{click}</script>")
    assert show("<a href=/next>x</a>").download("a", timeout=20).read() == CSV


def test_no_file(show, site):
    site.add("/broken", Response("Oops", 500))
    tab = show("<button></button><a href=/broken>x</a>")
    with pytest.raises(bm.TabError, match="No element matches `#export`"):
        tab.download("#export")
    with pytest.raises(bm.Timeout, match="download"):
        tab.download("button", timeout=3 * UNIT)
    assert "native code" in tab.eval("String(URL.createObjectURL)")
    with pytest.raises(bm.FetchError, match="500"):
        tab.download("a", timeout=20)


def test_the_same_button_can_be_used_again_and_again(tab, site):
    link = f"<a href='{site.add('/again', {'n': 1})}' download=again.json>Export</a>"
    tab.goto(site.add("/export-again", link))
    assert [tab.download("a", timeout=30).read() for _ in range(3)] == [b'{"n": 1}'] * 3
