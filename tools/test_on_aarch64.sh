#!/bin/sh
# Builds for aarch64 on an x86-64 Debian, and runs the tests that need no PyTorch under qemu-user.
# Needs g++-aarch64-linux-gnu and qemu-user, and `dpkg --add-architecture arm64; apt-get update`.
set -eu
cd "$(dirname "$0")/.."
work=$PWD/build/aarch64
root=$work/root
if [ ! -d "$root" ]; then
  mkdir -p "$work/packages"
  (cd "$work/packages" && for name in python3.11-minimal libpython3.11-minimal libpython3.11-stdlib \
    libpython3.11-dev libc6 libstdc++6 libgcc-s1 zlib1g libexpat1 libffi8 libssl3 libbz2-1.0 liblzma5; do
    apt-get download -qq "$name:arm64"
  done && for package in *.deb; do dpkg -x "$package" "$root"; done)
  pip install --quiet --target "$work/site" --only-binary :all: --python-version 3.11 \
    --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 \
    numpy mpmath pytest "$(grep ^scipy-openblas32 requirements-dev.txt)"
fi
cat > "$work/python" <<END
#!/bin/sh
PYTHONPATH=$work/src:$work/site exec qemu-aarch64 -L $root -0 $work/python $root/usr/bin/python3.11 "\$@"
END
chmod +x "$work/python"
export PYTHONHOME="$root/usr"
mkdir -p "$work/src"
tar -C src --exclude '*.so' --exclude _openblas -c rushlight | tar -C "$work/src" -x
cmake=$(env -u PYTHONHOME python -c 'import cmake; print(cmake.CMAKE_BIN_DIR)')/cmake
"$cmake" -S . -B "$work/objects" -G Ninja -DCMAKE_BUILD_TYPE=Release -DRUSHLIGHT_WERROR=ON \
  -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_CROSSCOMPILING_EMULATOR=env \
  -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ -DCMAKE_CXX_FLAGS="-idirafter $root/usr/include" \
  -DPython_EXECUTABLE="$work/python" -DPython_INCLUDE_DIR="$root/usr/include/python3.11" \
  -DCMAKE_LIBRARY_OUTPUT_DIRECTORY="$work/src/rushlight"
"$cmake" --build "$work/objects" --parallel "$(nproc)"
"$work/python" -m pytest -q -o pythonpath=. tests/test_tutorials.py tests/test_pitfalls.py \
  tests/ops/pointwise/test_accuracy.py tests/test_differences.py tests/ao/test_products.py \
  tests/nn/test_winograd.py
