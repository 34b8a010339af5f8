import html
import re

import browser_magic as bm
from browser_magic.backends.hub_client import HubAddress
from browser_magic.hub import invitation
from browser_magic.hub.snippet import bookmarklet, snippet
from tests.support.hub import begin


def load(url):
    with begin(url[url.index("/snippet") :], headers={}) as response:
        assert "Access-Control-Allow-Origin" not in response.headers
        boxes = re.findall(r"<pre>(.*?)</pre>", response.read().decode(), re.DOTALL)
        return response.status, [html.unescape(box) for box in boxes]


def test_it_shows_the_snippet_only_as_signed_in_time_and_by_its_own_hub(monkeypatch):
    name = "</pre> & é"
    with bm.Hub(0):
        url, script = invitation.url(HubAddress.read(), name, ["api"], False), snippet(name, ["api"])
        assert load(url) == (200, [script, bookmarklet(script)])
        monkeypatch.setattr(invitation, "LIFE_SECONDS", -1)
        expired = invitation.url(HubAddress.read(), name, ["api"], False)
        for refused in (expired, url.replace("false", "true"), url.partition("&")[0], "/snippet?offer=%ff"):
            assert load(refused) == (403, [])
    with bm.Hub(0):
        assert load(url) == (403, [])
