"""Third-party libraries for pages, which `make` installs from npm."""

from pathlib import Path

NODE_MODULES = Path(__file__).parents[2] / "node_modules"


def library(path):
    file = NODE_MODULES / path
    assert file.is_file(), f"{file} is missing: run `npm ci`."
    return file
