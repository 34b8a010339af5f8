"""The contract suite: what every backend must do alike."""

import pytest


@pytest.fixture(params=["cdp", "dial-in-chromium", "dial-in-firefox"])
def backend(request):
    return request.param


@pytest.fixture
def page(request, backend, site):
    """A fresh page to run code in. It is the site's `/`, and one that dials in does so again on a reload."""
    if backend == "cdp":
        yield request.getfixturevalue("tab")
    else:
        dialler = request.getfixturevalue("diallers")(backend.removeprefix("dial-in-"))
        with dialler.page(site, full=True) as tab:
            yield tab
