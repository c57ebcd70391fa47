"""Stands in for rushlight.cuda._driver: two GPUs whose memory is the host's.

Kernels are the very source that NVRTC gets, built by the host's compiler. NVRTC also compiles the
first kernel of each name for sm_90, or all of them if `checks_every_kernel`.
"""

import collections
import ctypes
import os
import re
import subprocess
import tempfile
import threading
import time
import weakref
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from rushlight.cuda import _nvrtc

from .libraries import blas, fft, jacobi_settings, solver  # noqa: F401

HERE = Path(__file__).parent
CAPACITY = 1 << 30
# Misaligned vectors stop the process, as they stop a GPU.
FLAGS = "-std=c++20 -shared -fPIC -pipe -w -fsanitize=alignment -fsanitize-undefined-trap-on-error"
checks_every_kernel = False
counts = collections.Counter()
_folder = tempfile.TemporaryDirectory()
_checked, _pinned, _lock = set(), weakref.WeakValueDictionary(), threading.Lock()


def _built(source, *flags):
    with tempfile.NamedTemporaryFile(dir=_folder.name) as library:
        command = [os.environ.get("CXX", "c++"), *FLAGS.split(), *flags, "-xc++", "-"]
        done = subprocess.run(
            [*command, "-o", library.name], input=source, text=True, capture_output=True
        )
        assert done.returncode == 0, done.stderr
        return Path(library.name).read_bytes()


def _opened(binary, mode=ctypes.RTLD_LOCAL):
    with tempfile.NamedTemporaryFile(dir=_folder.name, delete=False) as library:
        library.write(binary)
    return ctypes.CDLL(library.name, mode)


ctypes.CDLL("libm.so.6", ctypes.RTLD_GLOBAL)
_run_grid = _opened(_built((HERE / "threads.cpp").read_text(), "-O1"), ctypes.RTLD_GLOBAL).run_grid
_run_grid.restype = ctypes.c_bool


def compile_kernel(source, architecture):
    name = re.search(r"__launch_bounds__\(kThreads\)\s(\w+)", source)[1]
    if find_spec("cupy") and (checks_every_kernel or name not in _checked):
        _nvrtc.compile_kernel(source, "sm_90")
        _checked.add(name)
    counts["compiled"] += 1
    entry = f"""namespace rl::gpu {{ extern "C" {{
        [[gnu::visibility("default")]] void enter(const Given* given) {{ {name}(*given); }}
        [[gnu::visibility("default")]] int argument_bytes = sizeof(Given); }} }}"""
    text = (HERE / "builtins.h").read_text() + source + entry
    return _built(text, "-nostdlib", "-fvisibility=hidden", "-fno-exceptions", "-fno-math-errno")


def load_kernel(binary, name):
    return _opened(binary), b"__syncthreads" in binary


def launch(kernel, blocks, threads, argument):
    library, has_barriers = kernel
    assert 0 <= ctypes.c_int.in_dll(library, "argument_bytes").value - len(argument) < 16
    assert 0 < blocks < 2**31
    with _lock:
        assert _run_grid(library.enter, blocks, threads, argument, len(argument), has_barriers)


class _Block(np.ndarray):
    @property
    def ptr(self):
        return self.ctypes.data


def _new_block(nbytes):
    """Aligned as CUDA's are, and full of junk."""
    whole = np.full(nbytes + 512, 0xCB, np.uint8)
    return whole[-whole.ctypes.data % 256 :][: max(nbytes, 1)].view(_Block)


def allocate(nbytes):
    if nbytes > CAPACITY:
        raise MemoryError
    counts["reserved"] += nbytes
    weakref.finalize(block := _new_block(nbytes), counts.subtract, reserved=nbytes)
    return block


def allocate_pinned(nbytes):
    block = _new_block(nbytes)
    _pinned[block.ptr] = block
    return block


class Stream:
    """Work is done as it is queued."""

    done = True

    def __init__(self, ptr):
        self.ptr = ptr

    def use(self):
        _thread.streams[_thread.device] = self

    def synchronize(self):
        counts["synchronized"] += 1

    def record(self, stream=None):
        self.time = time.perf_counter()


default_stream = Stream(0)


class _Thread(threading.local):
    def __init__(self):
        self.device, self.streams = 0, [default_stream] * 2


_thread = _Thread()
synchronize = default_stream.synchronize
copy = ctypes.memmove


def device_count():
    return 2


def set_device(index):
    _thread.device = index


def properties(index):
    small = ["multiProcessorCount", "maxThreadsPerMultiProcessor", "l2CacheSize", "warpSize"]
    facts = {"name": b"simulator", "major": 0, "minor": 0, "totalGlobalMem": CAPACITY}
    return facts | dict.fromkeys(small, 1)


def free_and_total_bytes():
    return CAPACITY - reserved_bytes(), CAPACITY


def reserved_bytes():
    return counts["reserved"]


def release_cached():
    """Nothing is cached."""


def is_pinned(address):
    return address in _pinned


def current_stream(device=-1):
    return _thread.streams[_thread.device if device < 0 else device]


def new_stream(priority):
    counts["streams"] += 1
    return Stream(16 * counts["streams"])


def new_event(timed=False, blocking=False):
    return Stream(0)


def make_wait(stream, event):
    counts["waits"] += 1


def elapsed_milliseconds(start, end):
    return 1e3 * (end.time - start.time)
