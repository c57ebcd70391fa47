"""Times the ways in and out of tensors beside PyTorch, and 16-bit products beside float32's."""

import timeit

import numpy as np
import torch

import rushlight

CONVERSIONS = ["lib.tensor(arrays)", "x.tolist()", "lib.from_numpy(arrays[0])", "x.numpy()"]


def seconds(code, **names):
    timer = timeit.Timer(code, globals=names)
    calls = max(1, int(0.01 / timer.timeit(1)))
    return min(timer.repeat(5, calls)) / calls


if __name__ == "__main__":
    arrays = list(np.ones((300, 300), np.float32))
    for code in CONVERSIONS:
        ours, theirs = (
            seconds(code, lib=lib, arrays=arrays, x=lib.rand(300, 300))
            for lib in (rushlight, torch)
        )
        print(f"{code:28} {theirs / ours:6.2f} times PyTorch's speed")
    square = rushlight.randn(1024, 1024)
    for dtype in (rushlight.float16, rushlight.bfloat16):
        share = seconds("x @ x", x=square) / seconds("x @ x", x=square.to(dtype))
        print(f"{f'x @ x in {dtype}':28} {share:6.2f} times float32's")
