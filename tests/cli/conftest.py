import pytest


@pytest.fixture
def at(chrome, tab):
    """The options that aim a command at this test's tab."""
    return ["--endpoint", chrome.endpoint, "-t", tab.id]
