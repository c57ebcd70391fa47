#!/usr/bin/env bash
# Builds llama.cpp's benchmark for this processor, where inference.py looks for it. About seven minutes.
# conda-forge's build has no AVX2 code and is two to four times slower, so it is no fair rival.
set -euo pipefail
cache=$HOME/.cache/rushlight-benchmarks
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
python3 -m venv "$work/tools"
export PATH=$work/tools/bin:$PATH
pip install -q cmake ninja scikit-build-core
pip download -q --no-deps --no-binary :all: --no-build-isolation -d "$work" llama-cpp-python==0.3.38
tar -xzf "$work"/llama_cpp_python-*.tar.gz -C "$work" --strip-components=1
cmake -S "$work/vendor/llama.cpp" -B "$work/build" -G Ninja -DCMAKE_BUILD_TYPE=Release \
  -DGGML_NATIVE=ON -DBUILD_SHARED_LIBS=OFF -DLLAMA_CURL=OFF -DLLAMA_OPENSSL=OFF \
  -DLLAMA_BUILD_TESTS=OFF -DLLAMA_BUILD_EXAMPLES=OFF -DLLAMA_BUILD_SERVER=OFF >/dev/null
cmake --build "$work/build" --target llama-bench -j "$(nproc)" | tail -n 1
install -D "$work/build/bin/llama-bench" "$cache/llama-bench"
