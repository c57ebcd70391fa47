"""Runs a line of code on PyTorch and on rushlight, and compares what comes out.

A case is an expression, or statements separated by `;` that end in one. It may use `torch`, `np`,
`math`, `nan`, `inf`, and these inputs, which hold the same numbers in both libraries:

    floats(*shape)        float32, normally distributed; dtype= casts it
    leaf(*shape)          float64 that requires a gradient; dtype= may be complex
    ints(high, *shape)    int64 from 0 up to `high`
    mask(*shape)          bool
"""

import ast
import math
import warnings

import numpy as np
import pytest
import torch

import rushlight

# By the bytes in a real number: a few roundings of each width.
TOLERANCES = {1: 0, 2: 1e-2, 4: 2e-5, 8: 1e-9}


class Inputs:
    def __init__(self, library):
        self.library, self.random, self.leaves = library, np.random.default_rng(0), []

    def floats(self, *shape, dtype=None):
        dtype = dtype or self.library.float32
        values = self.random.standard_normal(shape)
        if dtype.is_complex:
            values = values + 1j * self.random.standard_normal(shape)
        return self.library.tensor(values).to(dtype)

    def leaf(self, *shape, dtype=None):
        self.leaves.append(self.floats(*shape, dtype=dtype or self.library.float64))
        return self.leaves[-1].requires_grad_()

    def ints(self, high, *shape):
        return self.library.tensor(self.random.integers(0, high, shape))

    def mask(self, *shape):
        return self.library.tensor(self.random.random(shape) < 0.5)


def evaluate(code, inputs):
    names = {name: getattr(inputs, name) for name in ("floats", "leaf", "ints", "mask")}
    names |= {"torch": inputs.library, "np": np, "math": math, "nan": math.nan, "inf": math.inf}
    *statements, last = ast.parse(code).body
    inputs.library.manual_seed(0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        exec(compile(ast.Module(statements, []), "<case>", "exec"), names)
        return eval(compile(ast.Expression(last.value), "<case>", "eval"), names)


def as_array(tensor):
    tensor = tensor.float() if "float" in str(tensor.dtype) and tensor.itemsize < 4 else tensor
    return tensor.numpy(force=True)


def assert_same(ours, theirs, strides=True):
    if isinstance(theirs, torch.Tensor):
        assert isinstance(ours, rushlight.Tensor)
        assert (str(ours.dtype), ours.shape) == (str(theirs.dtype), theirs.shape)
        assert (ours.requires_grad, str(ours.device)) == (theirs.requires_grad, str(theirs.device))
        if strides and theirs.numel() > 0:
            moving = [dim for dim, size in enumerate(theirs.shape) if size > 1]
            assert [ours.stride(d) for d in moving] == [theirs.stride(d) for d in moving]
        if theirs.is_meta:
            return
        if theirs.is_floating_point() or theirs.is_complex():
            tolerance = TOLERANCES[theirs.dtype.to_real().itemsize]
            np.testing.assert_allclose(as_array(ours), as_array(theirs), tolerance, tolerance)
        else:
            np.testing.assert_array_equal(as_array(ours), as_array(theirs))
    elif isinstance(theirs, (tuple, list)):
        assert type(ours).__name__ == type(theirs).__name__
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair, strides)
    elif isinstance(theirs, dict):
        assert_same(list(ours.items()), list(theirs.items()), strides)
    elif isinstance(theirs, (float, complex, np.ndarray)):
        assert type(ours) is type(theirs)
        np.testing.assert_allclose(ours, theirs, 1e-5)
    else:
        assert repr(ours).replace("rushlight", "torch") == repr(theirs)


def _with_gradients(result, inputs):
    """The result, and the first and second vector-Jacobian products for the case's leaves."""
    found, outputs = [], result if isinstance(result, (tuple, list)) else [result]
    for _ in range(2):
        outputs = [y for y in outputs if getattr(y, "requires_grad", False)]
        if not outputs or not inputs.leaves:
            outputs = [leaf.detach() * 0 for leaf in inputs.leaves]
        else:
            seeds = [inputs.floats(*y.shape, dtype=y.dtype) for y in outputs]
            outputs = inputs.library.autograd.grad(
                outputs, inputs.leaves, seeds, create_graph=True, materialize_grads=True
            )
            # Both libraries then differentiate every gradient, even one that is constant.
            outputs = [grad + leaf * 0 for grad, leaf in zip(outputs, inputs.leaves)]
        found.append([grad.detach() for grad in outputs])
    return result, found


def agrees(code, strides=True):
    """Values, dtypes, shapes, strides and two orders of gradient are PyTorch's."""
    theirs, ours = (
        _with_gradients(evaluate(code, inputs), inputs)
        for inputs in (Inputs(torch), Inputs(rushlight))
    )
    assert_same(ours[0], theirs[0], strides)
    assert_same(ours[1], theirs[1], strides=False)


def refuses(code, *words):
    """PyTorch raises; rushlight raises the same built-in class, with `words` in the message."""
    with pytest.raises(Exception) as theirs:
        evaluate(code, Inputs(torch))
    kind = next(base for base in theirs.type.__mro__ if base.__module__ == "builtins")
    assert kind not in (NameError, SyntaxError)
    with pytest.raises(kind) as ours:
        evaluate(code, Inputs(rushlight))
    assert kind is NotImplementedError or ours.type is not NotImplementedError
    assert all(word in str(ours.value) for word in words), ours.value


def compared(scenario):
    """Makes a test of a function that takes the library and returns what it found."""

    def test():
        outcomes = []
        for library in (rushlight, torch):
            library.manual_seed(0)
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                outcomes.append(scenario(library))
        assert outcomes[1] is not None
        assert_same(*outcomes, strides=False)

    return test


def table(text):
    """Parametrises a test's `code` over the lines of `text`."""
    return pytest.mark.parametrize("code", [line.strip() for line in text.strip().splitlines()])
