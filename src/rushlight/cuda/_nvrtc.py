"""The part of the driver that needs no GPU. CuPy's own RawKernel would flush denormals."""

from __future__ import annotations

import importlib

# As on the CPU, nothing is fused unless the source says so.
_OPTIONS = ["--std=c++20", "--device-as-default-execution-space", "--fmad=false"]


def compile_kernel(source: str, capability: int) -> bytes:
    """For a GPU that is newer than NVRTC the result is PTX, which the driver finishes."""
    nvrtc = importlib.import_module("cupy.cuda").nvrtc
    earlier = [known for known in nvrtc.getSupportedArchs() if known <= capability]
    newest = max(earlier, default=capability)
    is_known = newest == capability
    target = f"--gpu-architecture={'sm' if is_known else 'compute'}_{newest}"
    program = nvrtc.createProgram(source, "kernel.cu", [], [])
    try:
        nvrtc.compileProgram(program, [*_OPTIONS, target])
        return nvrtc.getCUBIN(program) if is_known else nvrtc.getPTX(program)
    except nvrtc.NVRTCError as error:
        log = nvrtc.getProgramLog(program)
        raise RuntimeError(f"NVRTC refused a kernel with {target}: {log}") from error
    finally:
        nvrtc.destroyProgram(program)
