"""One kernel for all of these tests, attached to the shared browser."""

import pytest

from tests.support.kernel import Kernel


@pytest.fixture(scope="session")
def shared_kernel(tmp_path_factory, chrome):
    with Kernel(tmp_path_factory.mktemp("kernel"), {"BROWSER_MAGIC_ENDPOINT": chrome.endpoint}) as kernel:
        kernel.run("%load_ext browser_magic")
        yield kernel


@pytest.fixture
def kernel(shared_kernel, site):
    """Its current tab is new, on the site's blank page, and is in the variable `tab`. `bm` is imported."""
    shared_kernel.run(f"import time, browser_magic as bm\ntab = %browser open {site.url}")
    yield shared_kernel
    shared_kernel.run("%bstop --all")
    shared_kernel.attempt("tab.close()")
    shared_kernel.run("%reload_ext browser_magic\n_names = %who_ls\nfor _n in _names: del globals()[_n]")


@pytest.fixture
def own_kernel(tmp_path_factory, chrome):
    """A kernel with nothing loaded, which this test may kill."""
    with Kernel(tmp_path_factory.mktemp("kernel"), {"BROWSER_MAGIC_ENDPOINT": chrome.endpoint}) as kernel:
        yield kernel
