PYTHON ?= python3
VENV ?= .venv
BIN := $(abspath $(VENV))/bin
export PATH := $(BIN):$(PATH)
export PYTHONPATH := $(CURDIR)/src
COMMA := ,
CPP_SOURCES = $(shell find csrc src/rushlight/cuda tests -name '*.cpp' -o -name '*.h' -o -name '*.cuh')

.PHONY: demo build test test-full test-hub test-libraries sanitize sanitize-threads fuzz lint format stubs manual wheel bench
.PHONY: build-cuda test-cuda bench-cuda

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

# Downloads a pretrained model, or with FULL=--full fourteen, from the Hugging Face hub.
test-hub: build
	$(BIN)/pytest -q --hub $(FULL) tests/compat/test_pretrained.py

# Makes rushlight the `torch` of a new environment, installs popular libraries there, and uses them.
LIBRARIES := build/libraries/bin/python
test-libraries: build
	$(PYTHON) -m venv --clear build/libraries
	$(LIBRARIES) -m rushlight install-as-torch
	uv pip install --quiet --python $(LIBRARIES) -r tests/libraries/requirements.txt
	$(LIBRARIES) -m pip check
	$(BIN)/pytest -q -n auto --hub --libraries $(LIBRARIES) tests/libraries

# Each sanitizer gets a copy of the package. The tests run there, so that they import that copy.
SANITIZED_TESTS ?= tests/conformance tests/ops tests/robustness tests/autograd/test_random_programs.py \
	tests/ops/reductions/test_long_rows.py tests/fft/test_transforms.py tests/linalg/test_factorizations.py tests/files tests/nn \
	tests/sparse
runtime = $(shell $(CXX) -print-file-name=lib$(1).so) $(shell $(CXX) -print-file-name=libstdc++.so)
define build_sanitized
	rm -rf build/$(1)/src && mkdir -p build/$(1)/src
	cp -R src/rushlight build/$(1)/src && rm -f build/$(1)/src/rushlight/_core.*.so
	$(BIN)/cmake -S . -B build/$(1) -G Ninja -DCMAKE_BUILD_TYPE=Release -DRUSHLIGHT_SANITIZE=$(2) \
		-DPython_EXECUTABLE=$(BIN)/python \
		-DCMAKE_LIBRARY_OUTPUT_DIRECTORY=$(CURDIR)/build/$(1)/src/rushlight
	$(BIN)/cmake --build build/$(1) --parallel $(shell getconf _NPROCESSORS_ONLN)
endef

sanitize: $(VENV)/.installed
	$(call build_sanitized,asan,address$(COMMA)undefined)
	LD_PRELOAD="$(call runtime,asan)" PYTHONMALLOC=malloc PYTHONPATH=build/asan/src \
		ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:max_allocation_size_mb=1024 \
		$(BIN)/pytest -q -n auto -o pythonpath="build/asan/src ." --capture=sys $(SANITIZED_TESTS)

sanitize-threads:
	mkdir -p build
	$(CXX) -std=c++20 -O1 -g -fsanitize=thread -Icsrc -o build/threads tests/robustness/threads.cpp \
		csrc/base/allocator.cpp csrc/cpu/parallel.cpp csrc/cpu/watch.cpp
	setarch -R build/threads

fuzz: build
	$(BIN)/pip install --quiet atheris
	for target in checkpoint its_pickle einsum; do \
		$(BIN)/python tests/robustness/fuzz.py $$target -max_total_time=60 || exit 1; done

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

manual: $(VENV)/.installed
	$(BIN)/mkdocs build --quiet --strict --site-dir build/manual

# The wheel is built from the sdist, which shows that the sdist is whole.
wheel: $(VENV)/.installed
	$(BIN)/pip install --quiet auditwheel build patchelf twine
	rm -rf build/dist dist
	PYTHONPATH= $(BIN)/python -m build --outdir build/dist
	$(BIN)/auditwheel repair --wheel-dir dist build/dist/*.whl
	cp build/dist/*.tar.gz dist
	$(BIN)/twine check --strict dist/*
	$(BIN)/pip install --quiet --no-deps --target build/dist/installed dist/*.whl
	$(BIN)/pytest -q -o pythonpath="build/dist/installed ." tests/test_tutorials.py \
		tests/compat/test_alias.py

bench: build
	-$(BIN)/python benchmarks/speed.py --json build/speed.json
	$(BIN)/python benchmarks/report.py build/speed.json docs/speed.svg
	$(BIN)/python benchmarks/operators.py
	$(BIN)/python benchmarks/vision.py
	-$(BIN)/python benchmarks/compiled.py
	$(BIN)/python benchmarks/conversions.py
	$(BIN)/python benchmarks/files.py
	$(BIN)/python benchmarks/footprint.py resident tensors temporaries training returned \
		cnn transformer lstm
	$(BIN)/python benchmarks/models.py
	$(BIN)/python benchmarks/quantized.py $(TEXT)
	$(BIN)/pip install --quiet gguf onnx onnxruntime
	test -x ~/.cache/rushlight-benchmarks/llama-bench || bash benchmarks/build_llama_bench.sh
	-$(BIN)/python benchmarks/inference.py
	$(BIN)/pip install --quiet onnxscript
	$(BIN)/python benchmarks/graphs.py
	$(BIN)/python benchmarks/ranks.py

# These three install nothing, since a machine with a GPU may be offline. $(PYTHON) must have CMake,
# Ninja, NumPy, SciPy, CuPy, PyTorch, pytest and pytest-xdist; and nvidia-cudnn-frontend, to try cuDNN.
build-cuda:
	cmake -S . -B build/cuda -G Ninja -DCMAKE_BUILD_TYPE=Release -DRUSHLIGHT_OPENBLAS_OF_SCIPY=ON \
		-DPython_EXECUTABLE=$(shell command -v $(PYTHON)) \
		-DCMAKE_LIBRARY_OUTPUT_DIRECTORY=$(CURDIR)/src/rushlight
	cmake --build build/cuda -- --quiet
	touch src/rushlight/_core.*.so

# The riskiest first, and handed out one by one, so that a run that is cut short has said the most.
test-cuda: build-cuda
	$(PYTHON) -m pytest -q -n auto --maxschedchunk=1 --gpu --tb=short \
		$(patsubst %,tests/cuda/test_%.py,streams networks kernels tutorials devices profiler operators)

bench-cuda: build-cuda
	$(PYTHON) benchmarks/gpu.py
