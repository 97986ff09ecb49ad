PYTHON_VERSION := $(shell cat .python-version)
PYTHON ?= python$(PYTHON_VERSION)
PIP_FLAGS ?=
BIN := .venv/bin
WHEEL_HOME := $(or $(TMPDIR),/tmp)/csj-ray-wheel
MODEL_TESTS := tests/models/test_convolutions.py tests/methods/csj/test_task.py tests/methods/csj/test_added_tasks.py \
	tests/evaluation/test_dpc.py tests/evaluation/test_passes.py tests/tasks/segmentation/test_segmenter.py \
	tests/methods/ssfa/test_ssfa_method.py tests/training/test_recovery.py
QUICK_TESTS := tests/config tests/datasets tests/models
# One thread each, since torch's threads wait for one another beside a busy process.
PYTEST_IN_PARALLEL := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses=2 --dist=loadgroup --no-loadscope-reorder

# With UV=path/to/uv, installing is quicker, and all environments share one copy of torch.
install_into = $(if $(UV),$(UV) pip install --python $(1),$(1)/bin/pip install $(PIP_FLAGS)) --quiet
has_our_version = $(1) --version 2>/dev/null | grep -qF 'Python $(PYTHON_VERSION).'

define NO_PYTHON
csj-ray needs Python $(PYTHON_VERSION), the newest that Ray has builds for, and '$(PYTHON)' is missing or another version.
Install it beside the one you have, with `uv python install $(PYTHON_VERSION)`, `pyenv install $(PYTHON_VERSION)` or your package manager.
Then run make again. If it is not on your PATH, add PYTHON=/path/to/python$(PYTHON_VERSION).
endef
export NO_PYTHON
new_environment = $(call has_our_version,$(PYTHON)) || { echo "$$NO_PYTHON" >&2; exit 1; }; $(PYTHON) -m venv --clear $(1)

.PHONY: install models demo docs manual test test-quick test-avx2 test-slow wheel-install test-wheel \
	lint bench-install

install: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt
	@test -d $(BIN) || { $(call new_environment,.venv); }
	@$(call has_our_version,$(BIN)/python) || \
		{ echo ".venv does not have Python $(PYTHON_VERSION). Remove it, and run make again." >&2; exit 1; }
	$(call install_into,.venv) --constraint constraints.txt --editable '.[dev]'
	touch $@

.venv-uv/bin/uv: constraints.txt
	@$(call new_environment,.venv-uv)
	.venv-uv/bin/pip install --quiet --constraint constraints.txt uv

# Downloads the published models that some tests use. Without them, those tests are skipped.
models: install
	$(BIN)/python -m tests.published

demo: install
	$(BIN)/csj run demo

# Rewrites docs/reference from the code, and builds the manual into build/manual.
docs: install
	$(BIN)/python -m docs.generate
	$(MAKE) manual

# CI only builds it: rewriting would hide a stale page from the test that runs beside it.
manual: install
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
wheel-install: PIP_FLAGS += --no-compile
wheel-install:
	@$(call new_environment,$(WHEEL_HOME))
	mkdir $(WHEEL_HOME)/source && cp -r csj_ray pyproject.toml README.md $(WHEEL_HOME)/source
	$(WHEEL_HOME)/bin/pip wheel --quiet --no-deps --wheel-dir $(WHEEL_HOME) $(WHEEL_HOME)/source
	$(call install_into,$(WHEEL_HOME)) $(WHEEL_HOME)/*.whl

# Nothing there is compiled yet, so Python must keep its bytecode, or each process compiles torch anew.
test-wheel:
	cd $(WHEEL_HOME) && rm -rf runs && PYTHONDONTWRITEBYTECODE= CSJ_CACHE=$(WHEEL_HOME)/cache bin/csj run demo \
		$(foreach section,train finetune probe segmentation,$(section).max_steps=10)

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# The libraries that the benchmarks compare with. torchcodec needs FFmpeg's libraries from the system.
bench-install: install
	@$(call new_environment,.venv-peers)
	$(call install_into,.venv-peers) --requirement benchmarks/peers.txt
