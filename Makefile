# Needs only make and Python 3.11 or later. Choose another interpreter with `make PYTHON=...`.
PYTHON ?= $(shell for name in python3 python3.13 python3.12 python3.11 python; do \
	$$name -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$name && break; done)
VENV ?= .venv
BIN := $(VENV)/bin
SIDE_BY_SIDE := --numprocesses auto --maxprocesses 4 --dist loadfile
CLIENTS := .venv-clients/.installed .venv-litellm/.installed

.PHONY: demo test test-full test-clients test-agents test-sweeps test-large test-families matrix lint goldens reference fuzz soak constraints programs
.PHONY: record bench-extraction bench-first bench-forcing bench-prefill
.PHONY: bench-recordings bench-sources bench-fitting
.PHONY: bench bench-agents bench-templates bench-bfcl bench-search bench-steps bench-cache bench-parser bench-repetition

demo: $(VENV)/.installed-demo
	@exec $(BIN)/rawgate demo $(ARGS)

# More workers than cores, since many tests wait for a timer or a process.
test: lint
	$(BIN)/pytest --numprocesses 4 --dist loadfile -m 'not full and not sweep and not agents' $(ARGS)

# The slower live tests, and real Prometheus, Chromium and agent SDKs. The programs come from Debian's packages.
test-full: $(VENV)/.installed-test $(CLIENTS) programs
	$(BIN)/pytest $(SIDE_BY_SIDE) -m 'full and not sweep' $(ARGS)

programs:
	@tests/install-programs

test-clients: $(VENV)/.installed-test $(CLIENTS)
	$(BIN)/pytest tests/clients $(ARGS)

# Real coding agents, in a network namespace that has only loopback. Linux only.
test-agents: $(VENV)/.installed-test .agents/.installed
	unshare --map-root-user --net $(BIN)/pytest tests/agents $(ARGS)

.agents/.installed: tests/agents/package.json | $(VENV)/.installed-test
	$(BIN)/python tests/agents/install.py
	@touch $@

test-sweeps: $(VENV)/.installed-test
	$(BIN)/pytest -m sweep -s $(ARGS)

lint: $(VENV)/.installed-test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# After a template was changed on purpose.
goldens: $(VENV)/.installed-test
	WRITE_GOLDENS=1 $(BIN)/pytest -q tests/prompt/test_golden.py

# After a change to gateway/rawgate/config/keys.py.
reference: $(VENV)/.installed-test
	$(BIN)/rawgate config schema > config.schema.json
	PYTHONPATH=tests $(BIN)/python -m manual.config_keys

# Every engine that is found, beside its own chat route. It rewrites the table in docs/backends.md.
matrix: $(VENV)/.installed-test
	PYTHONPATH=tests $(BIN)/python -m matrix $(ARGS)

# The demo itself, from its start to Ctrl-C.
test-large: $(VENV)/.installed-test
	$(BIN)/pytest tests/live/large_demo.py $(ARGS)

# Families on their real weights, in the folder that RAWGATE_TEST_GGUFS names.
test-families: $(VENV)/.installed-test
	$(BIN)/pytest tests/live/large_families.py $(ARGS)

# Every GGUF in RAWGATE_TEST_GGUFS through agent scenarios, beside the server's own route. It rewrites tests/data/recorded.
record: $(VENV)/.installed-test
	PYTHONPATH=tests $(BIN)/python -m real $(ARGS)

fuzz: $(VENV)/.installed-test
	$(BIN)/python -m pip install --quiet atheris==3.0.0
	mkdir -p $(VENV)/fuzz
	nice $(BIN)/python benchmarks/fuzz_parser.py $(VENV)/fuzz -artifact_prefix=$(VENV)/ -max_total_time=600 -len_control=20 $(ARGS)

soak: $(VENV)/.installed-test
	$(BIN)/python benchmarks/soak.py $(ARGS)

bench: $(VENV)/.installed-test .venv-litellm/.installed
	$(BIN)/python -m benchmarks.overhead .venv-litellm/bin/litellm

# ARGS is a GGUF with a large vocabulary.
bench-first: $(VENV)/.installed-test
	$(BIN)/python -m benchmarks.overhead.first_request $(ARGS)

bench-forcing: $(VENV)/.installed-test
	$(BIN)/python -m benchmarks.waiting.forcing $(ARGS)

# ARGS is an Ollama, or a llama-server and Qwen3.5's chat template.
bench-prefill: $(VENV)/.installed-test
	$(BIN)/python -m benchmarks.waiting.prefill $(ARGS)

bench-agents: $(VENV)/.installed-test .agents/.installed
	unshare --map-root-user --net $(BIN)/pytest -qs tests/agents/prefix.py

bench-bfcl: $(VENV)/.installed-test
	$(BIN)/python benchmarks/bfcl.py run $(ARGS)

# ARGS names a running llama-server with --url. WHEN2CALL is the path of that suite's file.
TOOL_EVAL_BENCH ?= .venv-steps/bin/tool-eval-bench
bench-steps: $(VENV)/.installed-test $(TOOL_EVAL_BENCH)
	$(BIN)/python -m benchmarks.steps --suite $(TOOL_EVAL_BENCH) $(if $(WHEN2CALL),--when2call '$(WHEN2CALL)') $(ARGS)

.venv-steps/bin/tool-eval-bench: | $(BIN)/pip
	$(BIN)/python -m venv --clear .venv-steps
	.venv-steps/bin/python -m pip install --quiet tool-eval-bench==3.0.0

# ARGS names a running llama-server with --url.
bench-extraction: $(VENV)/.installed-test
	$(BIN)/python -m benchmarks.extraction $(ARGS)

# ARGS names a running llama-server with --url, the suite with --when2call, and a --folder for the outcomes.
bench-fitting: $(VENV)/.installed-test
	$(BIN)/python -m benchmarks.fitting $(ARGS)

bench-search: $(VENV)/.installed-test
	$(BIN)/python benchmarks/bfcl_search.py $(ARGS)

bench-cache: $(VENV)/.installed-test
	$(BIN)/pytest -qs tests/live/test_prefix_cache.py

bench-parser: $(VENV)/.installed-test
	$(BIN)/python benchmarks/parser_scaling.py

bench-templates: $(VENV)/.installed-test
	$(BIN)/python benchmarks/templates.py

# ARGS names checkouts with --hermes, --agentdyn and --gpt-oss.
bench-recordings: $(VENV)/.installed-test
	$(BIN)/python -m benchmarks.recordings $(ARGS)

# ARGS names checkouts with --agentdyn and --tau-bench, or a file and a llama-server with --when2call and --url.
bench-sources: $(VENV)/.installed-test
	$(BIN)/python -m benchmarks.sources $(ARGS)

bench-repetition: $(VENV)/.installed-test
	$(BIN)/python benchmarks/repetition_corpus.py

# Needs uv. One resolution for every platform and Python version; ARGS=--upgrade moves the pins.
constraints:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file constraints.txt $(ARGS)
	for name in clients litellm; do uv pip compile tests/clients/$$name.in --universal --python-version 3.11 \
		--no-header --no-annotate --quiet --output-file tests/clients/$$name.txt $(ARGS) || exit; done

# The SDKs' pins clash with ours, and the LiteLLM proxy's with theirs.
.venv-%/.installed: tests/clients/%.txt | $(BIN)/pip
	$(BIN)/python -m venv --clear $(@D)
	$(@D)/bin/python -m pip install --quiet --no-deps --requirement $<
	@touch $@

$(VENV)/.installed-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[$*]'
	@touch $@

$(BIN)/pip:
	@test -n "$(PYTHON)" || { echo "rawgate needs Python 3.11 or later. Name one with PYTHON=..." >&2; exit 1; }
	$(PYTHON) -m venv $(VENV)
