"""Stands in for rushlight.cuda._driver: two GPUs whose memory is the host's.

Kernels are the very source that NVRTC gets, built by the host's compiler. NVRTC also compiles the
first kernel of each name for sm_90, or all of them if `checks_every_kernel`. No work is done until
something waits for it; see ordering.py.
"""

import collections
import ctypes
import os
import re
import subprocess
import tempfile
import threading
import weakref
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from rushlight.cuda import _nvrtc

from . import graphs, libraries, ordering
from .libraries import jacobi_settings  # noqa: F401

HERE = Path(__file__).parent
CAPACITY = 1 << 30
# Misaligned vectors stop the process, as they stop a GPU.
FLAGS = "-std=c++20 -shared -fPIC -pipe -w -fsanitize=alignment -fsanitize-undefined-trap-on-error"
checks_every_kernel = False
counts = collections.Counter()
_folder = tempfile.TemporaryDirectory()
_checked = set()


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


def compile_kernel(source, capability):
    name = re.search(r"__launch_bounds__\(kThreads\)\s(\w+)", source)[1]
    if find_spec("cupy") and (checks_every_kernel or name not in _checked):
        _nvrtc.compile_kernel(source, 90)
        _checked.add(name)
    counts["compiled"] += 1
    entry = f"""namespace rl::gpu {{ extern "C" {{
        [[gnu::visibility("default")]] void enter(const Given* given) {{ {name}(*given); }}
        [[gnu::visibility("default")]] int argument_bytes = sizeof(Given); }} }}"""
    text = (HERE / "builtins.h").read_text() + source + entry
    return _built(text, "-nostdlib", "-fvisibility=hidden", "-fno-exceptions", "-fno-math-errno")


def load_kernel(binary, name):
    return _opened(binary), b"__sync" in binary, _thread.device


def _queue(work, numbers):
    """Any of the numbers that is an address counts as a use of its block."""
    stream = current_stream()._here()
    memories = {x for x in map(ordering.memory_at, numbers) if x and x.home}
    assert all(x.home.device == stream.device for x in memories), "memory of another GPU"
    stream.queue(work, memories)


def launch(kernel, blocks, threads, argument):
    library, has_barriers, device = kernel
    assert 0 <= ctypes.c_int.in_dll(library, "argument_bytes").value - len(argument) < 16
    assert 0 < blocks < 2**31 and device == _thread.device
    counts["launched"] += 1

    def run():
        assert _run_grid(library.enter, blocks, threads, argument, len(argument), has_barriers)

    _queue(run, np.frombuffer(argument, np.int64, len(argument) // 8)[::2].tolist())


def blas(name, *arguments):
    counts[name] += 1
    _queue(partial(libraries.blas, name, *arguments), arguments)


def solver(name, *arguments):
    if name.endswith("_bufferSize"):
        return libraries.scratch_size(name, *arguments)
    counts[name] += 1
    _queue(partial(libraries.solver, name, *arguments), arguments)


def fft(*arguments):
    _queue(partial(libraries.fft, *arguments), arguments[3:5])


def cudnn():
    return graphs


graphs.queue, graphs.counts = _queue, counts


def allocate(nbytes):
    if nbytes > CAPACITY:
        raise MemoryError
    counts["reserved"] += nbytes
    block = ordering.new_block(nbytes, current_stream()._here())
    weakref.finalize(block, counts.subtract, reserved=nbytes)
    return block


def allocate_pinned(nbytes):
    return ordering.new_block(nbytes, None)


def is_pinned(address):
    return (memory := ordering.memory_at(address)) is not None and memory.home is None


def copy(target, source, nbytes):
    """As with CUDA, pageable memory is read at once, and a write to it is waited for."""
    stream, ends = current_stream()._here(), [ordering.memory_at(x) for x in (target, source)]
    if not ends[1]:
        source = ctypes.string_at(source, nbytes)
    stream.queue(lambda: ctypes.memmove(target, source, nbytes), {x for x in ends if x})
    if not ends[0]:
        ordering.Event().mark(stream).finish()


class Stream:
    """The default one is a single object, which means that of the selected GPU."""

    def __init__(self, queues):
        self._queues, self.ptr, self._last = queues, queues[0].ptr, None

    def _here(self):
        return self._queues[_thread.device % len(self._queues)]

    def use(self):
        assert self._here().device == _thread.device
        _thread.streams[_thread.device] = self

    def synchronize(self):
        counts["synchronized"] += 1
        ordering.Event().mark(self._here()).finish()

    @property
    def done(self):
        stream = self._here()
        if not self._last or self._last.clock != stream.clock:
            self._last = ordering.Event().mark(stream)
        return self._last.done


class Event(ordering.Event):
    def __init__(self):
        self.device = _thread.device

    def record(self, stream=None):
        self.mark((stream or current_stream())._here())
        assert self.stream.device == self.device

    def synchronize(self):
        counts["synchronized"] += 1
        self.finish()


default_stream = Stream([ordering.Stream(device, is_default=True) for device in range(2)])
_streams = {0: default_stream}


class _Thread(threading.local):
    def __init__(self):
        self.device, self.streams, self.has_context = 0, [default_stream] * 2, False


_thread = _Thread()


def synchronize():
    for stream in list(_streams.values()):
        if stream._here().device == _thread.device:
            stream.synchronize()


def device_count():
    return 2


def selected_device():
    return _thread.device


def select_device(index):
    _thread.device, _thread.has_context = index, True


def has_context():
    return _thread.has_context


def allow_access_to(peer):
    assert peer != _thread.device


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


def current_stream(device=-1):
    return _thread.streams[_thread.device if device < 0 else device]


def new_stream(priority):
    stream = Stream([ordering.Stream(_thread.device)])
    return _streams.setdefault(stream.ptr, stream)


def new_event(timed=False, blocking=False):
    return Event()


def make_wait(stream, event):
    _streams[stream if stream > 1 else 0]._here().wait_for(event)


def elapsed_milliseconds(start, end):
    assert start.done and end.done
    return 1e3 * (end.time - start.time)
