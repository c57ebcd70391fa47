"""Compares sparse results with PyTorch's. Beside the names of tests/oracle.py, a case may use:

    coo(*shape, dense=0)   coalesced, with about half of its slices stored
    loose(*shape)          COO with places out of order and repeated
    csr(...), csc(...)     the same as coo(), compressed; a batch has one pattern
    bsr(...)               in blocks of 2 by 2

Each is float64, and a leaf that requires a gradient if `grad=True`.
"""

import ast
import math
import warnings

import numpy as np
import torch

import rushlight
from tests.oracle import Inputs, assert_same


class SparseInputs(Inputs):
    def __init__(self, library, as_dense=False):
        super().__init__(library)
        self.as_dense = as_dense

    def finish(self, tensor, grad):
        tensor = tensor.to_dense() if self.as_dense else tensor
        self.leaves += [tensor] * grad
        return tensor.requires_grad_(grad)

    def sparse(self, layout, shape, dense=0, dtype=None, grad=False, **options):
        indexed = shape[: len(shape) - dense]
        mask = self.mask(*indexed[-2 if layout != "coo" else 0 :])
        values = (self.floats(*shape, dtype=self.library.float64) * 3).to(dtype or float)
        values = values * mask[(..., *[None] * dense)]
        values = values * (1 + 2j) if values.is_complex() else values
        layout = getattr(self.library, f"sparse_{layout}")
        return self.finish(values.to_sparse(layout=layout, dense_dim=dense, **options), grad)

    def loose(self, *shape, dense=0, dtype=None, grad=False):
        ndim = len(shape) - dense
        count = math.prod(shape[:ndim]) * 2 // 3
        indices = self.library.stack([self.ints(size, count) for size in shape[:ndim]])
        values = (self.floats(count, *shape[ndim:]) * 3).to(dtype or float)
        return self.finish(self.library.sparse_coo_tensor(indices, values, shape), grad)

    def names(self):
        names = {name: getattr(self, name) for name in ("floats", "leaf", "ints", "mask", "loose")}
        for layout in ("coo", "csr", "csc"):
            names[layout] = lambda *shape, own=layout, **more: self.sparse(own, shape, **more)
        names["bsr"] = lambda *shape, **more: self.sparse("bsr", shape, blocksize=(2, 2), **more)
        return names | {"torch": self.library, "np": np, "nan": math.nan, "inf": math.inf}


def evaluate(code, inputs):
    names = inputs.names()
    *statements, last = ast.parse(code).body
    inputs.library.manual_seed(0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        exec(compile(ast.Module(statements, []), "<case>", "exec"), names)
        return eval(compile(ast.Expression(last.value), "<case>", "eval"), names)


def is_tensor(value):
    return isinstance(value, (torch.Tensor, rushlight.Tensor))


def opened(value, with_layout):
    """Tensors as dense ones, each after the name of its layout."""
    if isinstance(value, (tuple, list)):
        return [opened(item, with_layout) for item in value]
    if not is_tensor(value):
        return value
    layout = str(value.layout) * with_layout
    return layout, value.requires_grad, value.detach().to_dense()


def outcome(code, inputs, with_layout):
    result = evaluate(code, inputs)
    outputs = result if isinstance(result, (tuple, list)) else [result]
    outputs = [y.to_dense() for y in outputs if is_tensor(y) and y.requires_grad]
    grads = []
    if outputs and inputs.leaves:
        seeds = [inputs.floats(*y.shape, dtype=y.dtype) for y in outputs]
        grads = inputs.library.autograd.grad(outputs, inputs.leaves, seeds)
    return opened([result, grads], with_layout)


def agrees(code):
    """Values, layouts and gradients are PyTorch's."""
    theirs, ours = (outcome(code, SparseInputs(x), True) for x in (torch, rushlight))
    assert_same(ours, theirs, strides=False)


def agrees_with_dense(code):
    """For what PyTorch refuses: the values are those that it finds for dense inputs."""
    theirs = outcome(code, SparseInputs(torch, as_dense=True), False)
    assert_same(outcome(code, SparseInputs(rushlight), False), theirs, strides=False)
