import pytest

import browser_magic as bm


@pytest.fixture
def hub():
    with bm.Hub(0) as running:
        yield running
