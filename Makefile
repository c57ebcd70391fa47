PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
export PATH := $(BIN):$(PATH)
export PYTHONPATH := $(CURDIR)/src
CPP_SOURCES = $(shell find csrc src/rushlight/cuda tests -name '*.cpp' -o -name '*.h' -o -name '*.cuh')

.PHONY: demo build test test-full lint format stubs bench build-cuda test-cuda bench-cuda

# Installs rushlight, without PyTorch, and runs an ordinary `import torch` script on it.
demo: PYTHONPATH :=
demo:
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install --quiet ".[demo]"
	.venv-demo/bin/python -m rushlight examples/digits.py

$(VENV)/.installed: requirements-dev.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet -r requirements-dev.txt
	touch $@

build/dev/build.ninja: | $(VENV)/.installed
	$(BIN)/cmake -S . -B build/dev -G Ninja -DCMAKE_BUILD_TYPE=Release -DRUSHLIGHT_WERROR=ON \
		-DPython_EXECUTABLE=$(BIN)/python -DCMAKE_LIBRARY_OUTPUT_DIRECTORY=$(CURDIR)/src/rushlight

# Builds the extension beside the Python sources, for PYTHONPATH=src.
build: $(VENV)/.installed build/dev/build.ninja
	$(BIN)/cmake --build build/dev --parallel $(shell getconf _NPROCESSORS_ONLN)
	touch src/rushlight/_core.*.so

test: build
	$(BIN)/pytest -q -n auto

test-full: build
	$(BIN)/pytest -q -n auto --full

lint: $(VENV)/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	@$(BIN)/clang-format --dry-run --Werror $(CPP_SOURCES)

format: $(VENV)/.installed
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format --quiet .
	@$(BIN)/clang-format -i $(CPP_SOURCES)

stubs: build
	$(BIN)/python -m tools.write_stubs
	$(BIN)/python -m tools.write_coverage

bench: build
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/files.py
	$(BIN)/python benchmarks/footprint.py

# These three install nothing, since a machine with a GPU may be offline. $(PYTHON) must have CMake,
# Ninja, NumPy, SciPy, CuPy, PyTorch, pytest and pytest-xdist.
build-cuda:
	cmake -S . -B build/cuda -G Ninja -DCMAKE_BUILD_TYPE=Release -DRUSHLIGHT_OPENBLAS_OF_SCIPY=ON \
		-DPython_EXECUTABLE=$(shell command -v $(PYTHON)) \
		-DCMAKE_LIBRARY_OUTPUT_DIRECTORY=$(CURDIR)/src/rushlight
	cmake --build build/cuda -- --quiet
	touch src/rushlight/_core.*.so

test-cuda: build-cuda
	$(PYTHON) -m pytest -q -n auto --gpu tests/cuda

bench-cuda: build-cuda
	$(PYTHON) benchmarks/gpu.py
