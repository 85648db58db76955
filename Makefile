# Needs only make and Python 3.11 or later. Choose another interpreter with `make PYTHON=...`.
PYTHON ?= $(shell for name in python3 python3.13 python3.12 python3.11 python; do \
	$$name -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$name && break; done)
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint test-large constraints

demo: $(VENV)/.installed-demo
	@exec $(BIN)/rawgate demo $(ARGS)

test: lint
	$(BIN)/pytest $(ARGS)

lint: $(VENV)/.installed-test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# The tool loop on the demo's model: a 3.4 GB download, so it stays out of `make test`.
test-large: $(VENV)/.installed-test
	$(BIN)/pytest tests/live/large_tool_loop.py $(ARGS)

# Needs uv. One resolution for every platform and Python version; ARGS=--upgrade moves the pins.
constraints:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file constraints.txt $(ARGS)

$(VENV)/.installed-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[$*]'
	@touch $@

$(BIN)/pip:
	@test -n "$(PYTHON)" || { echo "rawgate needs Python 3.11 or later. Name one with PYTHON=..." >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)
