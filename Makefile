PYTHON ?= python3
BIN := .venv/bin
DEMO := $(BIN)/pytest example_suite -q --benchmark-disable \
	--edgeperf-baselines=build/demo/baselines --edgeperf-store=build/demo/store
UV_INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt

.PHONY: demo test test-all lint

demo: .venv/installed example_suite/models/cnn.so
	rm -rf build/demo
	@echo "=== 1. Record baselines"
	$(DEMO) --edgeperf-update
	@echo "=== 2. Run against them"
	$(DEMO) -k executorch
	@echo "=== 3. A colleague slows one layer down and drops one off its delegate: this is meant to fail"
	! $(DEMO) -k "not tvm and not opaque" --planted \
		--edgeperf-report=build/demo/report.json --edgeperf-report=build/demo/report.html
	@grep -q '"type": "slower", "layer": "features.3.conv.1.0"' build/demo/report.json
	@grep -q '"type": "fell_back", "layer": "features.2.conv.1.1"' build/demo/report.json
	@echo "=== Both were caught. Open the report:"
	@echo "$(CURDIR)/build/demo/report.html"

test: .venv/installed-dev .tools/unpacked example_suite/models/cnn.so
	$(BIN)/pytest -n 2 $(ARGS)

# Adds the tests that download torch or take minutes.
test-all: .venv/installed-dev .tools/unpacked example_suite/models/cnn.so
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

# A TVM library is native code, so it is compiled here and not kept in git.
example_suite/models/cnn.so: example_suite/export_tvm.py example_suite/models/cnn.onnx | .venv/installed
	$(BIN)/uv run --quiet --no-project --isolated --python $(BIN)/python \
		--with apache-tvm==0.27.0.post1 --with onnx python -B $<

.tools/unpacked: tests/support/unpack-tools.sh
	sh $< .tools
	touch $@
