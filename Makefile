# `make demo` and `make test` set up everything they need. PYTHON=/path/to/python picks the interpreter.
PYTHON ?= $(shell for python in python3 python3.12 python3.11 python3.10; do \
	$$python -c '$(SUPPORTED)' 2>/dev/null && echo $$python && break; done)
SUPPORTED = import sys; sys.exit(not (3, 10) <= sys.version_info[:2] <= (3, 12))
BIN = .venv/bin
CURRENT = .venv-current/bin
# One thread for each worker: the tests are small, and threads that share cores only wait for each other.
PYTEST = OMP_NUM_THREADS=1 $(1) -m pytest -q -n auto --maxprocesses 4 --dist loadfile
GPU_PYTHON ?= $(BIN)/python

.PHONY: demo test lint test-default test-current test-gpu install

demo: install
	$(BIN)/python tools/train.py recipes/sga_mnist_quick.yaml

test: lint test-default test-current

lint: install
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test-default: install
	$(call PYTEST,$(BIN)/python)

# Current torch, where dgl.sparse does not load and Triton's interpreter runs the GPU kernels on the CPU.
test-current: .venv-current/installed
	TRITON_INTERPRET=1 $(call PYTEST,$(CURRENT)/python) tests/ops tests/nn tests/transforms tests/training tests/data/test_images.py

test-gpu: $(if $(filter $(BIN)/python,$(GPU_PYTHON)),install)
	@$(GPU_PYTHON) -c 'import sys, torch; torch.cuda.is_available() or sys.exit("torch sees no GPU on this machine.")'
	$(GPU_PYTHON) -m pytest -q -m "gpu or triton"
	$(GPU_PYTHON) tools/benchmark.py --device cuda

install: .venv/installed

.venv/installed: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --progress-bar off -e ".[dev]"
	touch $@

.venv-current/installed: setup.cfg | $(CURRENT)/pip
	$(CURRENT)/pip install -q torch==2.13.0 "numpy<2.4" pytest pytest-xdist
	$(CURRENT)/pip install -q --no-deps dgl==2.1.0 triton==3.6.0
	$(CURRENT)/python tools/install_beside.py -q --no-warn-conflicts
	touch $@

$(BIN)/pip $(CURRENT)/pip:
	@$(or $(PYTHON),false) -c '$(SUPPORTED)' || { \
		echo "DGL needs Python 3.10, 3.11 or 3.12. Install one, or name it: make $(MAKECMDGOALS) PYTHON=/path/to/python3.12" >&2; \
		exit 1; }
	$(PYTHON) -m venv $(@:/bin/pip=)
