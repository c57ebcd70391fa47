"""Times save and load beside PyTorch's, on a checkpoint of 400 MB in 200 tensors."""

import tempfile
import timeit
from pathlib import Path

import torch

import rushlight


def seconds(library, path):
    state = {f"layer{i}.weight": library.rand(1024, 512) for i in range(200)}
    steps = {
        "save": lambda: library.save(state, path),
        "load": lambda: library.load(path),
        "load(mmap=True)": lambda: library.load(path, mmap=True),
    }
    return {name: min(timeit.repeat(step, number=1, repeat=5)) for name, step in steps.items()}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = (seconds(library, Path(folder, "x.pt")) for library in (rushlight, torch))
    print(f"{'':16} {'ours, ms':>9} {'PyTorch':>9} {'vs torch':>9}")
    for name, own in ours.items():
        print(f"{name:16} {own * 1e3:9.1f} {theirs[name] * 1e3:9.1f} {theirs[name] / own:9.2f}")
