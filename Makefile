# Each target sets up what it needs, once.

PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --editable '.[mcp]'
# More workers than a small machine has cores, because most tests wait for a browser.
PYTEST := -m pytest --numprocesses 4 --dist worksteal $(ARGS)
NEWEST := 3.14

# Without cached bytecode, every kernel and command that a test or benchmark starts would compile its imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint lab bench soak docs labextension test-lowest test-newest browser test-tools

demo: .venv/.demo browser
	@$(BIN)/python scripts/run_notebook.py notebooks/quickstart.ipynb

test: lint test-tools
	$(BIN)/python $(PYTEST)

lint: .venv/.test .venv/.lint node_modules/.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	npm run --silent check

lab: .venv/.lab browser
	$(BIN)/jupyter lab $(if $(filter 0,$(shell id -u)),--allow-root) $(ARGS) notebooks/quickstart.ipynb

bench: .venv/.test .venv/peers browser
	PYTHONPATH=.venv/peers $(BIN)/python -m benchmarks $(ARGS)

# Ten minutes of load and random faults. For less: make soak ARGS="--seconds 60"
soak: .venv/.test browser
	$(BIN)/python -m benchmarks.soak $(ARGS)

# Puts the current --help text in the manual.
docs: .venv/.test
	$(BIN)/cog -I . -r docs/cli.md

# Rebuilds labextension/built, which is committed so that installing needs no Node.js.
labextension: .venv/.lab
	cd labextension && npm ci && PATH="$(CURDIR)/$(BIN):$$PATH" npm run build

# The tests on the lowest versions that pyproject.toml allows, and on the newest.
test-lowest: test-tools
	$(BIN)/uv venv --quiet --clear --python 3.11 .venv-lowest
	$(INSTALL) --python .venv-lowest --group test --resolution lowest-direct
	.venv-lowest/bin/python $(PYTEST)

test-newest: test-tools
	$(BIN)/uv venv --quiet --clear --python "$$(scripts/find-python.sh $(NEWEST))" .venv-newest
	$(INSTALL) --python .venv-newest --group test --upgrade
	.venv-newest/bin/python $(PYTEST)

$(BIN)/uv:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Needs Python 3.11+: make PYTHON=python3.11")'
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || scripts/install.sh python3-venv
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv

# One stamp for each dependency group of pyproject.toml.
.venv/.demo .venv/.lab .venv/.test .venv/.lint: .venv/.%: pyproject.toml | $(BIN)/uv
	$(INSTALL) --python .venv --group $*
	@touch $@

# Outside site-packages, where websocket-client would pick it up in every process.
.venv/peers: | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python .venv --target $@ wsaccel

node_modules/.installed: package-lock.json
	@command -v npm >/dev/null || scripts/install.sh npm
	npm ci --silent
	@touch $@

browser: .venv/.demo
	@[ -n "$$BROWSER_MAGIC_CHROME" ] \
	  || $(BIN)/python -c 'from browser_magic.backends.cdp import installed; installed.executable()' 2>/dev/null \
	  || scripts/install.sh chromium

test-tools: .venv/.test node_modules/.installed browser
	@command -v firefox-esr >/dev/null || command -v firefox >/dev/null || scripts/install.sh firefox-esr
	@command -v Xvfb >/dev/null || [ "$$(uname)" != Linux ] || scripts/install.sh xvfb
