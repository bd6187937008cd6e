PYTHON ?= python3
BIN := .venv/bin
SHARED ?= ../shared
FLOAT_MODELS ?= $(wildcard $(SHARED)/models/*/tinynet_*.tflite $(SHARED)/models/*/vww_96_float.tflite)
DEMO := $(BIN)/pytest example_suite/test_executorch.py example_suite/test_language_model.py \
	-k "test_mobilenet or test_stays_on_the_delegate or test_chat" -q \
	--edgeperf-baselines=build/demo/baselines --edgeperf-store=build/demo/store
UV_INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt
UV_RUN := $(BIN)/uv run --quiet --no-project --isolated --python $(BIN)/python
UNPACK := tests/support/unpack
REAL_WORK := example_suite/real_work
EXPORT := PYTHONPATH=example_suite
TORCH := $(EXPORT) build/peers/inspector/bin/python
TENSORFLOW := $(UV_RUN) --with tensorflow-cpu==2.22.1 python
FIGURES := build/figures
BENCHMARKS := startup reading capture deployment scale reports header accuracy totals pace managed_python \
	changes replay layers widening coverage untouched quick_answers gpu generation.trained generation.rates \
	generation.verdicts bisection faults speed live real_work program
BENCHMARK_PYTHON = $(BIN)/python
TRIAL_LOG = $(@:.txt=.jsonl)

# Without bytecode, every Python that starts would compile numpy and pytest again.
unexport PYTHONDONTWRITEBYTECODE
# The compilers, git and ssh are fetched into this folder if the machine lacks them.
export PATH := $(CURDIR)/.tools/bin:$(PATH)

.PHONY: demo test test-quick test-all lint benchmarks
# Benchmarks that ran at once would disturb each other.
.NOTPARALLEL:

demo: .venv/installed .tools/git-found
	rm -rf build/demo
	@echo "=== 1. Record baselines"
	$(DEMO) --edgeperf-update
	@echo "=== 2. A colleague slows one layer down and drops one off its delegate: this is meant to fail"
	! $(DEMO) --planted --tb=short -rN \
		--edgeperf-report=build/demo/report.json --edgeperf-report=build/demo/report.html
	@grep -q '"type": "slower", "layer": "features.3.conv.1.0"' build/demo/report.json
	@grep -q '"type": "fell_back", "layer": "features.2.conv.1.1"' build/demo/report.json
	@echo "=== Both were caught, and the language model is unchanged. Open the report:"
	@echo "$(CURDIR)/build/demo/report.html"

test: .venv/installed-dev .tools/unpacked example_suite/models/cnn.so
	$(BIN)/pytest -n 2 $(ARGS)

# Only the tests that need no board, server or other program.
test-quick: .venv/installed-dev .tools/git-found
	$(BIN)/pytest -n 2 -m "not slow and not live" $(ARGS)

# Adds the tests that download torch or take minutes.
test-all: .venv/installed-dev .tools/unpacked example_suite/models/cnn.so $(REAL_WORK)/models/exported
	$(BIN)/pytest -n 2 -m "slow or not slow" $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

# Takes five hours, and needs an otherwise idle machine. Each benchmark leaves its output in $(FIGURES),
# so a run that was stopped goes on where it was. Delete that folder to measure everything again.
benchmarks: $(BENCHMARKS:%=$(FIGURES)/%.txt)

$(FIGURES)/%.txt: | .venv/installed-dev .tools/unpacked example_suite/models/cnn.so \
		$(foreach folder,models public decoders trained shipped shipped/resnet18,build/$(folder)/exported)
	mkdir -p $(FIGURES)
	$(BENCHMARK_PYTHON) -m benchmarks.$(basename $*) $(ARGUMENTS) > $@.part
	mv $@.part $@
	@cat $@

$(FIGURES)/reading.txt: ARGUMENTS = build/peers/inspector/bin/python
$(FIGURES)/accuracy.txt: ARGUMENTS = $(FLOAT_MODELS)
$(FIGURES)/changes.txt: BENCHMARK_PYTHON = build/peers/otava/bin/python
$(FIGURES)/changes.txt: ARGUMENTS = $(SHARED)/noise/public/executorch_phone_latency.csv
$(FIGURES)/replay.txt: ARGUMENTS = $(SHARED)/noise/rounds.npz
$(FIGURES)/layers.txt: ARGUMENTS = build/public
$(FIGURES)/widening.txt: ARGUMENTS = build/widened
$(FIGURES)/generation.trained.txt: ARGUMENTS = trained
$(FIGURES)/generation.rates.txt: ARGUMENTS = rates
$(FIGURES)/generation.verdicts.txt: ARGUMENTS = verdicts $(TRIAL_LOG)
$(FIGURES)/bisection.txt $(FIGURES)/faults.txt: ARGUMENTS = $(TRIAL_LOG)
$(FIGURES)/speed.txt $(FIGURES)/totals.txt: ARGUMENTS = $(TRIAL_LOG)
$(FIGURES)/live.txt $(FIGURES)/real_work.txt: ARGUMENTS = $(TRIAL_LOG) --workers 2
$(FIGURES)/program.txt: ARGUMENTS = $(TRIAL_LOG) --workers 3

$(REAL_WORK)/models/exported: $(REAL_WORK)/export.py | build/peers/installed
	build/peers/inspector/bin/python $<
	touch $@

build/models/exported: benchmarks/models/export.py build/peers/installed
	mkdir -p build/models
	$(TORCH) $< executorch build/models
	$(EXPORT) $(UV_RUN) --with ai-edge-litert==2.4.1 python $< litert build/models
	$(EXPORT) $(UV_RUN) --with onnx python $< onnx build/models
	$(EXPORT) $(UV_RUN) --with onnx --with apache-tvm==0.27.0.post1 python $< tvm build/models
	touch $@

build/public/exported: build/peers/installed
	mkdir -p build/public build/widened
	for runtime in executorch onnx; do \
		$(TORCH) benchmarks/models/export_public.py $$runtime build/public && \
		$(TORCH) benchmarks/models/export_transformer.py $$runtime build/widened || exit; \
	done
	$(TENSORFLOW) benchmarks/models/export_public.py litert build/public
	$(TENSORFLOW) benchmarks/models/export_transformer.py litert build/widened
	touch $@

build/shipped/exported: benchmarks/models/export_shipped.py build/peers/installed
	$(TORCH) $< torch $(@D)
	$(UV_RUN) --with onnx --with huggingface_hub python $< hub $(@D)
	build/peers/genai/bin/python $< genai $(@D)
	$(TENSORFLOW) $< litert $(@D)
	touch $@

build/shipped/resnet18/exported: benchmarks/models/export_resnet18.py build/peers/installed
	$(UV_INSTALL) --no-deps --target build/peers/pnnx pnnx==20261020
	$(TORCH) $< $(@D) build/peers/pnnx/pnnx/pnnx
	touch $@

build/decoders/exported: benchmarks/models/export_decoders.py | .venv/installed
	$(EXPORT):tests/data/llm $(UV_RUN) --with onnx --with ai-edge-litert==2.4.1 python $< $(@D)
	touch $@

build/trained/exported: benchmarks/models/export_speech_and_text.py build/peers/installed
	$(TORCH) $< executorch $(@D)
	$(UV_RUN) --with torch==2.13.0 --with optimum-onnx==0.1.0 --with transformers==4.57.6 \
		--with onnxruntime python $< onnx $(@D)
	build/peers/genai/bin/python $< genai $(@D)
	touch $@

build/peers/installed: | .venv/installed
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python build/peers/inspector
	$(BIN)/uv pip install --quiet --python build/peers/inspector torch==2.13.0 executorch==1.5.1 \
		transformers==5.27.1 onnxscript==0.7.2 onnxruntime==1.32.0 timm
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python build/peers/genai
	$(BIN)/uv pip install --quiet --python build/peers/genai torch==2.13.0 transformers==5.27.1 \
		onnxruntime-genai==0.18.0 onnx-ir
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python build/peers/otava
	$(BIN)/uv pip install --quiet --python build/peers/otava --editable . apache-otava==0.8.0
	touch $@

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv --without-pip .venv
	sh $(UNPACK)/uv.sh .venv "$$($(PYTHON) -c 'import sys; print(sys.executable)')"
	$(UV_INSTALL) --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(UV_INSTALL) --editable '.[dev]'
	touch $@

# A TVM library is native code, so it is compiled here and not kept in git.
example_suite/models/cnn.so: example_suite/export_tvm.py example_suite/models/cnn.onnx | .tools/compiler-found
	$(UV_RUN) --with apache-tvm==0.27.0.post1 --with onnx python -B $<

.tools/git-found: $(UNPACK)/git.sh $(UNPACK)/common.sh | .venv/installed
	sh $< .tools
	touch $@

.tools/compiler-found: $(UNPACK)/compilers.sh $(UNPACK)/common.sh | .venv/installed
	sh $< .tools
	touch $@

.tools/unpacked: $(UNPACK)/servers.sh $(UNPACK)/common.sh | .tools/compiler-found .tools/git-found
	sh $< .tools
	touch $@
