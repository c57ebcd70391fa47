"""Every call into CuPy. If anything is missing, the import raises a RuntimeError that names it.

The tests replace this module with a simulator, so it holds as little logic as it can.
"""

from __future__ import annotations

import ctypes
import functools
import importlib
import threading
from importlib.util import find_spec
from types import SimpleNamespace
from typing import Any

from ._nvrtc import compile_kernel as compile_kernel

if find_spec("cupy") is None:
    raise RuntimeError('CUDA needs CuPy; install it with `pip install ".[cuda]"` in a clone')
try:  # asked first, since CuPy takes far longer to import
    _status = ctypes.CDLL("libcuda.so.1").cuInit(0)
except OSError:
    raise RuntimeError("CUDA needs NVIDIA's driver; see https://www.nvidia.com/drivers") from None
if _status != 0:
    raise RuntimeError(f"CUDA needs a GPU, and the driver finds none to use (its error {_status})")

_cupy: Any = importlib.import_module("cupy")
_cuda, _runtime = _cupy.cuda, _cupy.cuda.runtime
_pool = _cuda.MemoryPool()
_HOST_MEMORY, _ANY_DIRECTION = 1, 4
_MOST_ARGUMENT_BYTES = 32_764

device_count = _runtime.getDeviceCount
selected_device = _runtime.getDevice
select_device = _runtime.setDevice
properties = _runtime.getDeviceProperties
free_and_total_bytes = _runtime.memGetInfo
synchronize = _runtime.deviceSynchronize


def has_context() -> bool:
    """Whether anything in this thread has used the selected GPU."""
    return _cuda.driver.ctxGetCurrent() != 0


def allow_access_to(peer: int) -> None:
    if _runtime.deviceCanAccessPeer(selected_device(), peer):
        _runtime._deviceEnsurePeerAccess(peer)


# ---- Memory. A block has its address as `ptr`, and goes back to the pool when it is dropped. ----

allocate = _pool.malloc
reserved_bytes = _pool.total_bytes
release_cached = _pool.free_all_blocks
allocate_pinned = _cuda.alloc_pinned_memory
as_dlpack_producer = _cupy.asarray


def is_pinned(address: int) -> bool:
    return _runtime.pointerGetAttributes(address).type == _HOST_MEMORY


def device_holding(address: int) -> int:
    return _runtime.pointerGetAttributes(address).device


def copy(target: int, source: int, nbytes: int) -> None:
    _runtime.memcpyAsync(target, source, nbytes, _ANY_DIRECTION, current_stream().ptr)


# ---- Streams and events are CuPy's own objects ----

default_stream = _cuda.Stream.null
current_stream = _cuda.get_current_stream
elapsed_milliseconds = _cuda.get_elapsed_time


def new_stream(priority: int) -> Any:
    return _cuda.Stream(non_blocking=True, priority=priority)


def new_event(timed: bool = False, blocking: bool = False) -> Any:
    return _cuda.Event(block=blocking, disable_timing=not timed)


def make_wait(stream: int, event: Any) -> None:
    _runtime.streamWaitEvent(stream, event.ptr)


# ---- Kernels ----


class _Thread(threading.local):
    """What threads cannot share. Each part is made on first use."""

    @functools.cached_property
    def argument(self) -> tuple[memoryview, int]:
        """A kernel's, and a list of its address. A launch releases the GIL before it reads them."""
        _runtime.free(0)  # gives this thread the context that the driver's calls need
        buffer = ctypes.create_string_buffer(_MOST_ARGUMENT_BYTES)
        self._pointer = ctypes.c_void_p(ctypes.addressof(buffer))
        return memoryview(buffer).cast("B"), ctypes.addressof(self._pointer)

    @functools.cached_property
    def fft_plan(self) -> Any:
        return functools.lru_cache(maxsize=16)(_new_fft_plan)


_thread = _Thread()
_launch = _cuda.driver.launchKernel


def load_kernel(binary: bytes, name: str) -> int:
    _runtime.free(0)
    return _cuda.driver.moduleGetFunction(_cuda.driver.moduleLoadData(binary), name)


def launch(kernel: int, blocks: int, threads: int, argument: bytes) -> None:
    buffer, pointers = _thread.argument
    buffer[: len(argument)] = argument
    _launch(kernel, blocks, 1, 1, threads, 1, 1, 0, current_stream().ptr, pointers, 0)


# ---- Libraries. Each call joins the current stream. ----


def blas(routine: str, *arguments: int) -> None:
    getattr(_cuda.cublas, routine)(_cuda.device.get_cublas_handle(), *arguments)


def solver(routine: str, *arguments: int) -> Any:
    return getattr(_cuda.cusolver, routine)(_cuda.device.get_cusolver_handle(), *arguments)


@functools.cache
def jacobi_settings(routine: str) -> int:
    """`routine` is "Gesvdj" or "Syevj"."""
    return getattr(_cuda.cusolver, f"create{routine}Info")()


@functools.cache
def cudnn() -> Any:
    """The module of nvidia-cudnn-frontend, or None."""
    return find_spec("cudnn") and importlib.import_module("cudnn")


def _new_fft_plan(length: int, kind: str, batch: int, *users: int) -> Any:
    """A plan has scratch space, so `users` keeps those who could run at once apart."""
    with _cuda.using_allocator(allocate):
        return _cuda.cufft.Plan1d(length, getattr(_cuda.cufft, f"CUFFT_{kind}"), batch)


def fft(kind: str, length: int, batch: int, target: int, source: int, inverse: bool) -> None:
    """Dense rows. `kind` is cuFFT's, such as "R2C"."""
    plan = _thread.fft_plan(length, kind, batch, selected_device(), current_stream().ptr)
    arrays = [SimpleNamespace(data=SimpleNamespace(ptr=address)) for address in (source, target)]
    plan.fft(*arrays, _cuda.cufft.CUFFT_INVERSE if inverse else _cuda.cufft.CUFFT_FORWARD)
