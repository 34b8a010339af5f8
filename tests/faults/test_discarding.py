"""A tab that the browser has discarded to save memory. Only an extension can ask for that."""

import json

import pytest

import browser_magic as bm
from browser_magic.waiting import Deadline
from tests.faults.work import ECHO, WAIT
from tests.support import Chrome, eventually


def tabs_api(browser):
    """Gives a function that calls `chrome.tabs` on the tab with a title."""

    def worker():
        infos = browser._cdp.call("Target.getTargets")["targetInfos"]
        return next((info["targetId"] for info in infos if info["url"].endswith("/discarder.js")), None)

    session = browser._cdp.connection.root.attach(eventually(worker), Deadline(WAIT))

    def call(method, title, *more):
        action = f"chrome.tabs.{method}(tab.id, ...{json.dumps(more)})"
        code = f"chrome.tabs.query({{title: '{title}'}}).then(([tab]) => {action})"
        eventually(
            lambda: (
                "exceptionDetails"
                not in session.call("Runtime.evaluate", Deadline(WAIT), expression=code, awaitPromise=True)
            )
        )

    return call


# With this feature, a discarded tab keeps its id.
@pytest.mark.parametrize("switch", ["--enable-features", "--disable-features"])
def test_a_discarded_tab_says_so_and_comes_back(switch, site, tmp_path):
    manifest = {"manifest_version": 3, "name": "Discarder", "version": "1", "permissions": ["tabs"]}
    (tmp_path / "manifest.json").write_text(
        json.dumps({**manifest, "background": {"service_worker": "discarder.js"}})
    )
    (tmp_path / "discarder.js").write_text("chrome.runtime.onInstalled.addListener(() => {})")
    switches = f"--load-extension={tmp_path}", f"{switch}=WebContentsDiscard"
    with Chrome(*switches) as chrome, bm.connect(chrome.endpoint) as browser:
        tabs = tabs_api(browser)
        for title, host in {
            "Clicked": site.url,
            "Loaded": site.other_url,
            "Attached": site.third_url,
        }.items():
            site.add(f"/{title}", f"<title>{title}</title>")
            browser._cdp.call("Target.createTarget", url=f"{host}/{title}")
        browser.open("about:blank")
        eventually(lambda: "Attached" in [tab.title for tab in browser.tabs()])
        bridge = browser.find("Attached").bridge(ECHO)

        for title in ("Clicked", "Loaded", "Attached"):
            tabs("discard", title)
            eventually(lambda title=title: "discarded it to save memory" in attempt(browser, title))
        assert bridge.closed

        tabs("update", "Clicked", {"active": True})
        eventually(lambda: attempt(browser, "Clicked") == "Clicked")
        for title in ("Loaded", "Attached"):
            browser.find(title).goto(f"{site.url}/{title}")
            assert attempt(browser, title) == title


def attempt(browser, title):
    try:
        return browser.find(title).eval("document.title", timeout=WAIT)
    except (bm.TabError, bm.Closed) as error:
        return str(error)
