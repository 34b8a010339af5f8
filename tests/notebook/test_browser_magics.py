import re

from browser_magic.backends.cdp import discover
from browser_magic.notebook import doctor
from tests.support import STAY_PRIVATE, eventually


def current_row(kernel):
    (row,) = (row for row in kernel.run("%browser").text.splitlines() if row.startswith("▶"))
    return row


def test_tabs_are_opened_chosen_and_closed(kernel, site):
    shop = site.add("/shop", "<title>My <b>Shop</b></title>")
    late = site.add(
        "/late", "<script>setTimeout(() => document.body.innerHTML = '<p id=x>in</p>', 200)</script><p>"
    )
    assert "My <b>Shop</b>" in kernel.run(f"%browser open {shop}?key=secret&a={{b}}").text
    assert site.seen("/shop")[0].query == {"key": "secret", "a": "{b}"}
    table = kernel.run("%browser")
    assert "My &lt;b&gt;Shop" in table.html
    assert "secret" not in table.html + table.text
    number = current_row(kernel).split()[1]

    own = kernel.run("print(tab.id)").text
    assert kernel.run(f"%jseval -t {own} document.title").text == "'Test page'"
    assert shop in current_row(kernel)
    assert kernel.run(f"used = %browser use {own}\nused.id == tab.id").text == "True"
    assert kernel.run(f"%jseval -t {number} location.pathname").text == "'/shop'"
    kernel.run(f"%browser goto {late} --wait #x")
    assert kernel.run("%jseval document.body.textContent").text == "'in'"
    assert kernel.attempt(f"%browser goto {late} --wait #never --timeout 0.3").error == "Timeout"

    several = kernel.attempt(f"%browser use {site.port}/")
    assert (several.error, "/shop" in several.text, "/late" in several.text) == ("TabError", True, True)
    kernel.run("%browser close my <b>shop")
    assert shop not in kernel.run("%browser").text


def test_a_lone_surrogate_in_a_title_or_result_can_be_shown(kernel):
    assert kernel.run("%jseval document.title = 'x\\ud83d'").text == "'x\ufffd'"
    assert "x\ufffd" in eventually(lambda: "Test page" not in (row := current_row(kernel)) and row)
    assert "x\ufffd" in kernel.run("%jseval --df [{title: document.title}]").html


def test_attach_detach_attach(kernel, chrome):
    tab_id = kernel.run("print(tab.id)").text
    card = kernel.run("%%bridge\nfor await (const m of messages);")
    cells = [kernel.run(f"%browser attach {chrome.port}")]
    assert kernel.run("bridge1.closed").text == "False"
    cells += [kernel.run("%browser detach"), kernel.run(f"%browser attach {chrome.endpoint}")]
    assert card.text.startswith("○ stopped")
    assert "Attached to the browser at" in cells[-1].text
    assert [out for cell in cells for out in cell.outputs if out.get("name") == "stderr"] == []
    assert kernel.run(f"tab = %browser use {tab_id}\n%jseval 6 * 7").text == "42"


def test_a_failed_attach_keeps_the_browser_that_we_have(kernel, dead_endpoint, site):
    for endpoint, cause in ((dead_endpoint, "nothing is listening"), (site.url, "not as a browser")):
        cell = kernel.attempt(f"%browser attach {endpoint}")
        assert cell.error == "ConnectError"
        assert cause in cell.text
        assert kernel.run("%jseval document.title").text == "'Test page'"


def test_keep_awake_can_be_switched_off(kernel, site):
    kernel.run("%jseval 1\n%config BrowserMagics.keep_awake = False")
    kernel.run(f"behind = %browser open {site.url}\n%jseval 1\nfront = %browser open {site.url}")
    kernel.run("%config BrowserMagics.keep_awake = True")
    eventually(lambda: kernel.run("behind.eval('document.hidden')").text == "True")
    assert kernel.run("tab.eval('document.hidden')").text == "False"  # It went behind even earlier.
    kernel.run("front.close(); behind.close()")


def test_with_no_browser_the_first_magic_launches_one_that_ends_with_the_kernel(own_kernel, site):
    import psutil

    own_kernel.run(f"{STAY_PRIVATE}import os\n%load_ext browser_magic")
    own_kernel.run("del os.environ['BROWSER_MAGIC_ENDPOINT']; os.environ['BROWSER_MAGIC_CHROME'] += '-gone'")
    nothing = own_kernel.attempt("%jseval 1")
    assert nothing.error == "ConnectError"
    assert "BROWSER_MAGIC_CHROME" in nothing.text

    own_kernel.run("os.environ['BROWSER_MAGIC_CHROME'] = os.environ['BROWSER_MAGIC_CHROME'][:-5]")
    first = own_kernel.run("%jseval 1 + 1").text.splitlines()
    assert (len(first), first[0].split()[0], first[1]) == (2, "Launched", "2")
    own_kernel.run("%browser detach")
    assert "Test page" in own_kernel.run(f"%browser launch --headless --profile work {site.url}").text
    assert own_kernel.run("%jseval document.title").text == "'Test page'"

    kernel = psutil.Process(own_kernel.manager.provisioner.pid)
    browsers = kernel.children(recursive=True)
    assert browsers
    kernel.kill()
    eventually(lambda: not any(p.is_running() and p.status() != psutil.STATUS_ZOMBIE for p in browsers))


def test_doctor_says_what_it_found_and_what_to_do(kernel, chrome, dead_endpoint, monkeypatch):
    assert re.search(
        rf"ENDPOINT +127.0.0.1:{chrome.port}: a browser answers", kernel.run("%browser doctor").text
    )

    pinned = doctor.report(None).text
    assert f"{dead_endpoint}: nothing is listening" in pinned
    assert "Next: start the browser at BROWSER_MAGIC_ENDPOINT" in pinned

    monkeypatch.delenv("BROWSER_MAGIC_ENDPOINT")
    assert "Next: %browser launch" in doctor.report(None).text
    monkeypatch.setenv("BROWSER_MAGIC_CHROME", "/no/such/chrome")
    assert "Next: BROWSER_MAGIC_CHROME is '/no/such/chrome'" in doctor.report(None).text
    monkeypatch.setattr(discover, "default_places", lambda: discover.Places(chrome.port))
    assert "Next: %browser attaches" in doctor.report(None).text


def test_the_python_api_and_the_magics_share_a_browser_and_say_when_it_dies(own_kernel, own_chrome, site):
    own_kernel.run("%load_ext browser_magic\n%browser\nimport browser_magic as bm")
    own_kernel.run(f"mine = bm.connect({own_chrome.port})\nmine.open({site.url!r})")
    card = own_kernel.run("%%bridge\nsend(document.title); for await (const m of messages);")
    assert own_kernel.run("b = %browser\nb is mine, bridge1.recv()").text == "(True, 'Test page')"
    own_chrome.kill()
    own_kernel.until(lambda: card.text.startswith("○ browser disconnected"))
    gone = own_kernel.attempt("%jseval 1")
    assert (gone.error, "Connect again with %browser" in gone.text) == ("Closed", True)
    assert "about:blank" in own_kernel.run("%browser").text
