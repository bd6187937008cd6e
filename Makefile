PYTHON ?= python3
BIN := .venv/bin
DEMO := $(BIN)/pytest example_suite --edgeperf-baselines build/demo/baselines --edgeperf-store build/demo/store
UV_INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt

.PHONY: demo test test-all lint

demo: .venv/installed
	rm -rf build/demo
	@echo "=== 1. Record baselines"
	$(DEMO) -q --edgeperf-update
	@echo "=== 2. Run against them"
	$(DEMO) -q
	@echo "=== 3. A colleague slows one layer down: this run is meant to fail"
	! $(DEMO) -q -k test_mobilenet --variant slow --edgeperf-report build/demo/slow.json
	@grep -q '"verdict": "regressed"' build/demo/slow.json
	@echo "=== The planted regression was caught, as it should be."

test: .venv/installed-dev .tools/unpacked
	$(BIN)/pytest -n 2 $(ARGS)

# Adds the tests that download torch or take minutes.
test-all: .venv/installed-dev .tools/unpacked
	$(BIN)/pytest -n 2 -m "slow or not slow" $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt uv
	$(UV_INSTALL) --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(UV_INSTALL) --editable '.[dev]'
	touch $@

.tools/unpacked: tests/support/unpack-tools.sh
	sh $< .tools
	touch $@
