import contextlib

import pytest

import browser_magic as bm


@pytest.fixture
def hub():
    with bm.Hub(0) as running:
        yield running


@pytest.fixture
def client():
    """Makes `Bus` clients that are closed after the test."""
    with contextlib.ExitStack() as stack:
        yield lambda *args, **options: stack.enter_context(bm.Bus(*args, **options))
