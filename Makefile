# `make demo` and `make test` set up everything they need. PYTHON=/path/to/python picks the interpreter.
PYTHON ?= $(shell for python in python3 python3.12 python3.11 python3.10; do \
	$$python -c '$(SUPPORTED)' 2>/dev/null && echo $$python && break; done)
SUPPORTED = import sys; sys.exit(not (3, 10) <= sys.version_info[:2] <= (3, 12))
DEFAULT = .venv/bin
CURRENT = .venv-current/bin
# STACK=current runs the demo and the GPU's bring-up on current torch, which the newest cards need.
VENV = $(if $(filter current,$(STACK)),.venv-current,.venv)
# One thread for each worker: the tests are small, and threads that share cores only wait for each other.
PYTEST = OMP_NUM_THREADS=1 $(1) -m pytest -q -n auto --maxprocesses 4 --dist loadfile
GPU_PYTHON ?= $(VENV)/bin/python

.PHONY: demo test lint test-default test-card test-current test-gpu install

demo: install
	$(VENV)/bin/python tools/train.py recipes/sga_mnist_quick.yaml

test: lint test-default test-card test-current

lint: .venv/installed
	$(DEFAULT)/ruff format --check .
	$(DEFAULT)/ruff check .
	$(DEFAULT)/mypy
	$(DEFAULT)/lint-imports

test-default: .venv/installed
	$(call PYTEST,$(DEFAULT)/python)

# The tests that need a GPU, on a simulated one. Its stand-in for CUDA is written for Linux on x86-64.
test-card: .venv/installed
ifeq ($(shell uname -sm),Linux x86_64)
	$(call PYTEST,$(DEFAULT)/python) -p zoo.benchmark.simulated_gpu.card -m cuda tests
endif

# Current torch, where dgl.sparse does not load and Triton's interpreter runs the GPU kernels on the CPU.
test-current: .venv-current/installed
	TRITON_INTERPRET=1 $(call PYTEST,$(CURRENT)/python) tests/ops tests/nn tests/transforms tests/training tests/data/test_images.py

test-gpu: $(if $(filter $(VENV)/bin/python,$(GPU_PYTHON)),install)
	$(GPU_PYTHON) tools/benchmark.py gpu --device cuda

install: $(VENV)/installed

.venv/installed: setup.cfg | $(DEFAULT)/pip
	$(DEFAULT)/pip install --progress-bar off -e ".[dev]"
	touch $@

.venv-current/installed: setup.cfg | $(CURRENT)/pip
	$(CURRENT)/pip install -q torch==2.13.0 "numpy<2.4" pytest pytest-xdist
	$(CURRENT)/pip install -q --no-deps dgl==2.1.0
	$(CURRENT)/pip show -q triton || $(CURRENT)/pip install -q --no-deps triton==3.6.0
	$(CURRENT)/python tools/install_beside.py -q --no-warn-conflicts
	touch $@

$(DEFAULT)/pip $(CURRENT)/pip:
	@$(or $(PYTHON),false) -c '$(SUPPORTED)' || { \
		echo "DGL needs Python 3.10, 3.11 or 3.12. Install one, or name it: make $(MAKECMDGOALS) PYTHON=/path/to/python3.12" >&2; \
		exit 1; }
	$(PYTHON) -m venv $(@:/bin/pip=)
