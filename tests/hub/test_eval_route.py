import http.client
import json

import pytest

from tests.support import eventually
from tests.support.hub import bearer, call

on_chromium = pytest.mark.parametrize("dialler", ["chromium"], indirect=True)


@pytest.fixture
def page(dialler, site):
    with dialler.page(site, full=True) as tab:
        eventually(lambda: dialler.names() == [tab.name])
        yield tab


@on_chromium
def test_it_gives_the_value_as_json_and_the_console(page):
    code = "console.warn('careful'); const kept = 1; [2n ** 64n + 1n, NaN, 'é']"
    assert call("/eval", {"code": code}) == (
        200,
        {"ok": True, "value": [2**64 + 1, None, "é"], "console": [{"level": "warn", "text": "careful"}]},
    )
    assert call("/eval", {"tab": page.name, "code": "kept"}).body["value"] == 1


@on_chromium
def test_a_failure_comes_with_what_was_logged(page):
    def error_of(code, **options):
        status, body = call("/eval", {"code": f"console.log(1)\n{code}", **options})
        assert (status, body["ok"], body["console"]) == (200, False, [{"level": "log", "text": "1"}])
        return body["error"]

    assert "RangeError: no (line 2)" in error_of("throw new RangeError('no')")
    assert "contains itself" in error_of("const a = []; a.push(a); a")
    # On a loaded machine the time may be up before the first line has run.
    assert "Timed out after 0.3 s" in eventually(lambda: error_of("await magic.sleep(1e6)", timeoutMs=300))


@on_chromium
def test_hanging_up_stops_the_script(dialler, page):
    client = http.client.HTTPConnection("127.0.0.1", dialler.hub.port)
    code = "try { window.state = 'running'; await magic.sleep(1e6) } finally { window.state = 'stopped' }"
    client.request("POST", "/eval", json.dumps({"code": code}), bearer())
    eventually(lambda: page.eval("window.state") == "running")
    client.close()
    eventually(lambda: page.eval("window.state") == "stopped")


@on_chromium
def test_the_tab_must_be_known_and_unambiguous(dialler, page, site):
    assert call("/eval", {"tab": "other", "code": "1"}) == (
        404,
        {"ok": False, "error": f"`tab` must be one of: {page.name}."},
    )
    with dialler.page(site):
        assert call("/eval", {"code": "1"}).status == 400


@pytest.mark.usefixtures("hub")
def test_with_no_tab_or_a_bad_body_it_says_what_to_do():
    assert "browser-magic snippet" in call("/eval", {"code": "1"}).body["error"]
    for body in ({}, {"code": 1}, {"code": "1", "timeoutMs": -1}, {"code": "1", "timeout": 5}):
        assert "code, tab?, timeoutMs?" in call("/eval", body).body["error"]
