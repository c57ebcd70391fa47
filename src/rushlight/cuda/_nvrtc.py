"""The part of the driver that needs no GPU. CuPy's own RawKernel would flush denormals."""

from __future__ import annotations

import importlib

# As on the CPU, nothing is fused unless the source says so.
_OPTIONS = ["--std=c++20", "--device-as-default-execution-space", "--fmad=false"]


def compile_kernel(source: str, architecture: str) -> bytes:
    nvrtc = importlib.import_module("cupy.cuda").nvrtc
    program = nvrtc.createProgram(source, "kernel.cu", [], [])
    try:
        nvrtc.compileProgram(program, [*_OPTIONS, f"--gpu-architecture={architecture}"])
        return nvrtc.getCUBIN(program)
    except nvrtc.NVRTCError as error:
        raise RuntimeError(f"NVRTC refused a kernel: {nvrtc.getProgramLog(program)}") from error
    finally:
        nvrtc.destroyProgram(program)
