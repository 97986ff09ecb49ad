PYTHON ?= python3
BIN := .venv/bin
WHEEL_HOME := $(or $(TMPDIR),/tmp)/csj-ray-wheel
MODEL_TESTS := tests/models/test_convolutions.py tests/methods/csj/test_task.py tests/methods/csj/test_added_tasks.py \
	tests/evaluation/test_dpc.py tests/evaluation/test_passes.py tests/tasks/segmentation/test_segmenter.py \
	tests/methods/ssfa/test_ssfa_method.py tests/training/test_recovery.py

.PHONY: install demo test test-avx2 test-slow wheel-install test-wheel lint bench-install

install: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/csj run demo

# One thread each, since torch's threads wait for one another beside a busy process.
test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=2 --dist=loadgroup --no-loadscope-reorder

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

test-wheel:
	cd $(WHEEL_HOME) && rm -rf runs && CSJ_CACHE=$(WHEEL_HOME)/cache bin/csj run demo

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# torchcodec and torchvision need another torch than ours, and torchcodec FFmpeg's libraries from the system.
bench-install: install
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --requirement benchmarks/peers.txt
