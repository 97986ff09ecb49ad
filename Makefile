PYTHON ?= python3
PIP_FLAGS ?=
BIN := .venv/bin
WHEEL_HOME := $(or $(TMPDIR),/tmp)/csj-ray-wheel
MODEL_TESTS := tests/models/test_convolutions.py tests/methods/csj/test_task.py tests/methods/csj/test_added_tasks.py \
	tests/evaluation/test_dpc.py tests/evaluation/test_passes.py tests/tasks/segmentation/test_segmenter.py \
	tests/methods/ssfa/test_ssfa_method.py tests/training/test_recovery.py
QUICK_TESTS := tests/config tests/datasets tests/models
# One thread each, since torch's threads wait for one another beside a busy process.
PYTEST_IN_PARALLEL := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=2 --dist=loadgroup --no-loadscope-reorder

.PHONY: install models demo docs test test-quick test-avx2 test-slow wheel-install test-wheel lint \
	bench-install

install: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet $(PIP_FLAGS) --constraint constraints.txt --editable '.[dev]'
	touch $@

# Downloads the published models that some tests use. Without them, those tests are skipped.
models: install
	$(BIN)/python -m tests.published

demo: install
	$(BIN)/csj run demo

# Rewrites docs/reference from the code, and builds the manual into build/manual.
docs: install
	$(BIN)/python -m docs.generate
	$(BIN)/mkdocs build --strict

test: install
	$(PYTEST_IN_PARALLEL)

test-quick: install
	$(PYTEST_IN_PARALLEL) $(QUICK_TESTS)

# As on a CPU without AVX-512, such as most laptops': torch then takes other kernels.
test-avx2: install
	ONEDNN_MAX_CPU_ISA=AVX2 OMP_NUM_THREADS=1 $(BIN)/pytest $(MODEL_TESTS)

test-slow: install
	$(BIN)/pytest -m slow

# As a new user gets it: a wheel, with the newest versions that pyproject.toml allows.
wheel-install:
	rm -rf $(WHEEL_HOME)
	$(PYTHON) -m venv $(WHEEL_HOME)
	mkdir $(WHEEL_HOME)/source && cp -r csj_ray pyproject.toml README.md $(WHEEL_HOME)/source
	$(WHEEL_HOME)/bin/pip wheel --quiet --no-deps --wheel-dir $(WHEEL_HOME) $(WHEEL_HOME)/source
	$(WHEEL_HOME)/bin/pip install --quiet --no-compile $(WHEEL_HOME)/*.whl

# Nothing there is compiled yet, so Python must keep its bytecode, or each process compiles torch anew.
test-wheel:
	cd $(WHEEL_HOME) && rm -rf runs && PYTHONDONTWRITEBYTECODE= CSJ_CACHE=$(WHEEL_HOME)/cache bin/csj run demo

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# torchcodec and torchvision need another torch than ours, and torchcodec FFmpeg's libraries from the system.
bench-install: install
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --requirement benchmarks/peers.txt
