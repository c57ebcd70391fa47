"""Calls, and calls that fail, leave no object and no reference behind."""

import contextlib
import gc
import pickle
import sys

import numpy as np
import pytest

import rushlight as torch

CALLS = """
    x + number; x.add(x, alpha=number); torch.add(x, x, out=x.new_empty(0)); x.sum(dims); x.max(0)
    x[index]; x[1:, None, ...]; x.clone().__setitem__(index, number); x.view(-1).T; x @ x
    torch.cat([x, x]); x.split(1); torch.tensor([[number]]); x.tolist(); repr(x); x.numpy()
    torch.from_numpy(array); np.from_dlpack(x); pickle.loads(pickle.dumps(x)); torch.linalg.qr(x)
    (leaf * x).exp()[index].sum().backward(); leaf.clone()[0].mul_(leaf[1]); leaf.sin().grad_fn
    torch.autograd.grad(leaf.tanh().sum(), leaf, create_graph=True); x.to(torch.half)
    x + index; x.add(dims); x.sum(number); x[index + 9]; x[number]; x.view(dims); leaf.add_(number)
    torch.cat([x, number]); torch.tensor([[number], []]); x.exp(wrong=number); x @ index
    index // 0; leaf.backward(index); torch.empty(2**60); x.as_strided(dims, dims, 99)
"""


@pytest.mark.filterwarnings("ignore")
@pytest.mark.skipif(not sys.getallocatedblocks(), reason="Python's allocator does the counting")
@pytest.mark.parametrize("call", CALLS.strip().replace("\n    ", "; ").split("; "))
def test_nothing_is_left(call, both_paths):
    operands = {
        "x": torch.rand(3, 3),
        "leaf": torch.rand(3, 3, requires_grad=True),
        "index": torch.tensor([0, 2]),
        "number": float("2.5"),
        "dims": [0, 1],
        "array": np.ones(3),
    }
    code, names = (
        compile(call, "call", "eval"),
        {"torch": torch, "np": np, "pickle": pickle, **operands},
    )

    def counts_after(repeats):
        for _ in range(repeats):
            with contextlib.suppress(RuntimeError, TypeError, IndexError, ValueError):
                eval(code, names)
        gc.collect(0), gc.collect(1)
        return sys.getallocatedblocks(), [sys.getrefcount(x) for x in operands.values()]

    (blocks, references), (blocks_later, references_later) = counts_after(200), counts_after(400)
    assert references_later == references and blocks_later - blocks < 200
