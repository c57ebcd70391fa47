"""Jacobians, Hessians and their products with vectors, for a function at a point.

Inputs and outputs are each a tensor or a tuple of them, and results are nested in the same way.
With `strict`, an output that does not depend on an input is an error, and otherwise gives zeros.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from .._core import Tensor
from .._ops.copies.joining import stack
from .._ops.creation.sized import eye, zeros_like
from ..func import hessian as by_forward_mode
from ..func import jacfwd
from ._engine import grad
from .grad_mode import enable_grad, no_grad

__all__ = ["hessian", "hvp", "jacobian", "jvp", "vhp", "vjp"]

Tensors = tuple[Tensor, ...]
Function = Callable[..., Any]


def _as_tuple(value: Any, role: str, operation: str) -> Tensors:
    values = value if isinstance(value, tuple) else (value,)
    for item in values:
        if not isinstance(item, Tensor):
            raise TypeError(
                f"{operation}(): {role} must be a Tensor or a tuple of them, but a "
                f"{type(item).__name__} was found"
            )
    return values


def _nested_like(values: Sequence[Any], model: Any) -> Any:
    return tuple(values) if isinstance(model, tuple) else values[0]


class _Evaluation:
    """A function's outputs at a point, with the graph between them."""

    def __init__(
        self, operation: str, func: Function, inputs: Any, create_graph: bool, strict: bool
    ) -> None:
        self.operation, self.create_graph, self.strict = operation, create_graph, strict
        self.inputs = tuple(
            x.view_as(x) if create_graph and x.requires_grad else x.detach().requires_grad_()
            for x in _as_tuple(inputs, "'inputs'", operation)
        )
        with enable_grad():
            self.result = func(*self.inputs)
        self.outputs = _as_tuple(self.result, "the function's result", operation)

    def vectors(self, v: Any, models: Tensors) -> Tensors:
        """`v`, checked to be shaped as `models` are. It may be left out for a single number."""
        if v is None and len(models) == 1 and models[0].numel() == 1:
            return (models[0].new_ones(models[0].shape),)
        vectors = () if v is None else _as_tuple(v, "'v'", self.operation)
        shapes, wanted = ([list(t.shape) for t in group] for group in (vectors, models))
        if shapes != wanted:
            raise RuntimeError(
                f"{self.operation}(): 'v' must have the shapes {wanted}, not {shapes}"
            )
        return vectors

    def pull_back(
        self,
        outputs: Tensors,
        inputs: Tensors,
        vectors: Tensors,
        record: bool = False,
        is_batched: bool = False,
    ) -> Tensors:
        """The vector-Jacobian product; `record` makes it differentiable in any case."""
        live = [pair for pair in zip(outputs, vectors) if pair[0].requires_grad]
        record = record or self.create_graph
        grads = [None] * len(inputs)
        if live:
            ends, seeds = zip(*live)
            options = {"allow_unused": True, "is_grads_batched": is_batched}
            grads = grad(ends, inputs, seeds, retain_graph=True, create_graph=record, **options)
        if self.strict and (len(live) < len(outputs) or any(g is None for g in grads)):
            raise RuntimeError(
                f"{self.operation}(): an output, or its gradient, is independent of an input, "
                "which strict=True does not allow"
            )
        batch = vectors[0].shape[:is_batched]
        return tuple(
            zeros_like(x.expand(*batch, *x.shape) if batch else x, requires_grad=record)
            if g is None
            else g
            for x, g in zip(inputs, grads)
        )

    def push_forward(self, outputs: Tensors, vectors: Tensors) -> Tensors:
        """A vector-Jacobian product is linear in its vector, so its own gives the transpose."""
        probes = tuple(zeros_like(y, requires_grad=True) for y in outputs)
        pulled = self.pull_back(outputs, self.inputs, probes, record=True)
        return self.pull_back(pulled, probes, vectors)

    def gradients(self) -> Tensors:
        if isinstance(self.result, tuple) or self.result.numel() != 1:
            shapes = [list(y.shape) for y in self.outputs]
            raise RuntimeError(
                f"{self.operation}(): the function must return one number, not {shapes}"
            )
        return self.pull_back(
            self.outputs, self.inputs, self.vectors(None, self.outputs), record=True
        )

    def blocks(self, output: Tensor, inputs: Any, vectorize: bool) -> Any:
        """The Jacobian of one output by each input: a row at a time, or all under vmap."""
        elements, one = output.reshape(-1), (output.new_ones(()),)
        columns: Sequence[Tensor]
        if vectorize and len(elements):
            basis = eye(len(elements), dtype=output.dtype, device=output.device)
            columns = self.pull_back((elements,), self.inputs, (basis,), is_batched=True)
        else:
            rows = [self.pull_back((elements[i],), self.inputs, one) for i in range(len(elements))]
            columns = [*map(stack, zip(*rows))] or [x.new_zeros(0) for x in self.inputs]
        blocks = [part.reshape((*output.shape, *x.shape)) for part, x in zip(columns, self.inputs)]
        return self.finish(blocks, inputs)

    def finish(self, values: Sequence[Tensor], model: Any) -> Any:
        return _nested_like(
            [value if self.create_graph else value.detach() for value in values], model
        )

    def answer(self, product: Tensors, model: Any) -> tuple[Any, Any]:
        return self.finish(self.outputs, self.result), self.finish(product, model)


@enable_grad()
def vjp(
    func: Function, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """The function's result, and `v` times its Jacobian."""
    at = _Evaluation("vjp", func, inputs, create_graph, strict)
    return at.answer(at.pull_back(at.outputs, at.inputs, at.vectors(v, at.outputs)), inputs)


@enable_grad()
def jvp(
    func: Function, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """The function's result, and its Jacobian times `v`."""
    at = _Evaluation("jvp", func, inputs, create_graph, strict)
    return at.answer(at.push_forward(at.outputs, at.vectors(v, at.inputs)), at.result)


@enable_grad()
def vhp(
    func: Function, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """A scalar function's result, and `v` times its Hessian."""
    at = _Evaluation("vhp", func, inputs, create_graph, strict)
    return at.answer(at.pull_back(at.gradients(), at.inputs, at.vectors(v, at.inputs)), inputs)


@enable_grad()
def hvp(
    func: Function, inputs: Any, v: Any = None, create_graph: bool = False, strict: bool = False
) -> tuple[Any, Any]:
    """A scalar function's result, and its Hessian times `v`."""
    at = _Evaluation("hvp", func, inputs, create_graph, strict)
    return at.answer(at.push_forward(at.gradients(), at.vectors(v, at.inputs)), inputs)


def _is_forward(
    operation: str, argument: str, strategy: str, vectorize: bool, strict: bool, create_graph: bool
) -> bool:
    if strategy not in ("forward-mode", "reverse-mode"):
        raise AssertionError(f"{operation}(): {argument}={strategy!r} is not a strategy")
    if vectorize and strict:
        raise RuntimeError(f"{operation}(): strict=True does not go with vectorize=True")
    if strategy == "forward-mode" and (create_graph or not vectorize):
        raise NotImplementedError(
            f"{operation}(): {argument}='forward-mode' needs vectorize=True and create_graph=False"
        )
    return strategy == "forward-mode"


def _by_transform(operation: str, transform: Function, func: Function, inputs: Any) -> Any:
    points = _as_tuple(inputs, "'inputs'", operation)
    argnums = tuple(range(len(points))) if isinstance(inputs, tuple) else 0
    with no_grad():
        return transform(func, argnums)(*points)


@enable_grad()
def jacobian(
    func: Function,
    inputs: Any,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    strategy: str = "reverse-mode",
) -> Any:
    """Each output's derivatives by each input. Without `vectorize` it takes a pass per element."""
    if _is_forward("jacobian", "strategy", strategy, vectorize, strict, create_graph):
        return _by_transform("jacobian", jacfwd, func, inputs)
    at = _Evaluation("jacobian", func, inputs, create_graph, strict)
    return _nested_like([at.blocks(y, inputs, vectorize) for y in at.outputs], at.result)


@enable_grad()
def hessian(
    func: Function,
    inputs: Any,
    create_graph: bool = False,
    strict: bool = False,
    vectorize: bool = False,
    outer_jacobian_strategy: str = "reverse-mode",
) -> Any:
    """A scalar function's second derivatives by each pair of inputs."""
    settings = outer_jacobian_strategy, vectorize, strict, create_graph
    if _is_forward("hessian", "outer_jacobian_strategy", *settings):
        return _by_transform("hessian", by_forward_mode, lambda *x: func(*x).reshape(()), inputs)
    at = _Evaluation("hessian", func, inputs, create_graph, strict)
    return _nested_like([at.blocks(slope, inputs, vectorize) for slope in at.gradients()], inputs)
