"""The checks that every pointwise operator gets, written over tests/oracle.py."""

import pytest
import torch

from tests.oracle import agrees

EDGES = "torch.tensor([-inf, -3, -1, -0.5, -0.0, 0, 0.5, 1, 2, 20, inf, nan], dtype=torch.double)"
PAIRS_OF_EDGES = f"{EDGES}[:, None], {EDGES}"
# In place, PyTorch refuses to differentiate these, or takes the write not to have happened.
NO_IN_PLACE_DERIVATIVE = ("asinh", "acosh", "atanh", "logical_")


def each(names):
    """Parametrises a test's `name` over the words of `names`."""
    return pytest.mark.parametrize("name", names.split())


def agrees_in_every_form(name, *arguments):
    """As a function, a method, in place and with out=, wherever PyTorch has those.

    Each argument is code with `{}` where its source of numbers goes, such as "{}.abs()".
    """
    shapes = ["3, 7", "7", "3, 1"]
    for source in ("floats", "leaf"):
        filled = [code.format(f"{source}({shape})") for code, shape in zip(arguments, shapes)]
        first, rest = f"({filled[0]})", ", ".join(filled[1:])
        call = f"torch.{name}({', '.join(filled)}"
        if source == "floats":
            agrees(f"out = {call}).new_empty(0); {call}, out=out); out")
        agrees(f"{call})")
        if hasattr(torch.Tensor, name):
            agrees(f"{first}.T.contiguous().T.{name}({rest})")
        is_comparable = source == "floats" or not name.startswith(NO_IN_PLACE_DERIVATIVE)
        if hasattr(torch.Tensor, f"{name}_") and is_comparable:
            agrees(f"x = {first}.clone(); x.{name}_({rest}); x")


def first_gradient_agrees(name, *arguments):
    """Without a graph of the gradient, so that the fused derivatives run."""
    leaves = [f"x{i}" for i, code in enumerate(arguments) if "{}" in code]
    setup = "".join(f"{x} = floats(19, dtype=torch.double).requires_grad_(); " for x in leaves)
    filled = ", ".join(code.format(f"x{i}") for i, code in enumerate(arguments))
    result = f"torch.{name}({filled})"
    agrees(
        f"{setup}y = {result}; "
        f"y.requires_grad and torch.autograd.grad(y, [{', '.join(leaves)}], y.detach() + 1)"
    )


def operator_agrees(row):
    """A row is a name and its arguments, separated by bars."""
    name, *arguments = (part.strip() for part in row.split("|"))
    agrees_in_every_form(name, *arguments)
    first_gradient_agrees(name, *arguments)
