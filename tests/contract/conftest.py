"""The contract suite: what every backend must do alike."""

import pytest


@pytest.fixture
def page(tab):
    """A fresh page to run code in."""
    return tab
