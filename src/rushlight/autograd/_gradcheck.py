"""Checks of gradients against finite differences."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from .._base import late
from .._base.checks import warn
from .._base.generators import Generator
from .._base.layouts import strided
from .._core import Tensor
from .._ops.copies.joining import stack
from .._ops.creation.random_tensors import rand
from .._ops.creation.sized import zeros_like
from .._ops.pointwise.comparison import allclose
from .._ops.views.complex_parts import view_as_complex, view_as_real
from ..func import vmap
from ._engine import grad
from .forward_ad import dual_level, make_dual, unpack_dual
from .function import Function


class GradcheckError(RuntimeError):
    """A gradient disagrees with finite differences."""


def _as_tuple(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, (tuple, list)) else (value,)


def _reals(tensor: Tensor) -> Tensor:
    """A flat copy in which a complex number is two real ones, as gradients treat it."""
    tensor = tensor.detach().resolve_conj()
    return (view_as_real(tensor) if tensor.is_complex() else tensor).flatten().to(float, copy=True)


def _shaped_like(reals: Tensor, model: Tensor) -> Tensor:
    values = view_as_complex(reals.view(-1, 2)) if model.is_complex() else reals
    return values.view(model.shape).to(model.dtype)


def _directions(model: Tensor, generator: Generator | None) -> Iterator[Tensor]:
    """Every axis of a tensor's real numbers in turn; with a generator, one random unit vector."""
    count = model.numel() * (2 if model.is_complex() else 1)
    if generator is not None:
        vector = rand(count, generator=generator, dtype=float, device="cpu").to(model.device)
        yield vector / vector.norm()
        return
    for axis in range(count):
        vector = model.new_zeros(count, dtype=float)
        vector[axis] = 1
        yield vector


class _WithoutGradient(Function):
    """Passes a value on, and no gradient back."""

    @staticmethod
    def forward(ctx: Any, input: Tensor) -> Tensor:
        return input.clone()

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Any) -> None:
        return None


class _Comparison:
    def __init__(self, func: Callable[..., Any], inputs: Any, is_masked: bool) -> None:
        self.func, self.arguments, self.is_masked = func, _as_tuple(inputs), is_masked
        self.inputs = [x for x in self.arguments if isinstance(x, Tensor) and x.requires_grad]
        if not self.inputs:
            raise ValueError("gradcheck(): no input requires a gradient")
        for index, input in enumerate(self.inputs):
            if input.dtype.to_real().itemsize < 8:
                warn(f"gradcheck(): input {index} is {input.dtype}, too coarse for differences")
            if any(stride == 0 and size > 1 for size, stride in zip(input.shape, input.stride())):
                raise RuntimeError(
                    f"gradcheck(): input {index} is expanded; call contiguous() on it"
                )

    def outputs(self, arguments: Sequence[Any] | None = None) -> list[Tensor]:
        results = _as_tuple(self.func(*arguments or self.arguments))
        return [
            y.to_dense(masked_grad=self.is_masked)
            for y in results
            if isinstance(y, Tensor) and (y.is_floating_point() or y.is_complex())
        ]

    def difference_quotients(self, input: Tensor, direction: Tensor, eps: float) -> list[Tensor]:
        """The input itself is moved, since the function may reach it by another name."""
        data, step = input.data, _shaped_like(direction, input) * eps
        original, sides = data.clone(), []
        try:
            for moved in (original + step, original - step):
                data.copy_(moved)
                sides.append([_reals(y) for y in self.outputs()])
        finally:
            data.copy_(original)
        return [(above - below) / (2 * eps) for above, below in zip(*sides)]

    def gradients(self, output: Tensor, seed: Tensor, is_batched: bool = False) -> list[Tensor]:
        grads = [None] * len(self.inputs)
        if output.requires_grad:
            grads = grad(
                output, self.inputs, seed, True, allow_unused=True, is_grads_batched=is_batched
            )
        batch = seed.shape[:is_batched]
        return [
            x.new_zeros((*batch, *x.shape)) if g is None else g.to_dense()
            for x, g in zip(self.inputs, grads)
        ]

    def check_jacobians(
        self, eps: float, atol: float, rtol: float, nondet_tol: float, generator: Generator | None
    ) -> None:
        outputs = self.outputs()
        is_any_live = any(output.requires_grad for output in outputs)
        moves = [list(_directions(input, generator)) for input in self.inputs]
        quotients = [
            [self.difference_quotients(input, move, eps) for move in directions]
            for input, directions in zip(self.inputs, moves)
        ]
        for i, output in enumerate(outputs):
            # Where no output has a graph, all of them must be constant.
            if output.numel() == 0 or (is_any_live and not output.requires_grad):
                continue
            seeds = stack(list(_directions(output, generator)))
            first, again = (
                [self.gradients(output, _shaped_like(s, output)) for s in seeds] for _ in range(2)
            )
            for k in (k for k, input in enumerate(self.inputs) if input.numel() > 0):
                rows, repeated = (stack([_reals(row[k]) for row in run]) for run in (first, again))
                numerical, analytical = stack([q[i] for q in quotients[k]]), rows.T
                if generator is not None:
                    numerical, analytical = numerical @ seeds.T, stack(moves[k]) @ analytical
                if not allclose(analytical, numerical, rtol, atol):
                    raise GradcheckError(
                        f"Jacobian mismatch for output {i} with respect to input {k},\n"
                        f"numerical:{numerical}\nanalytical:{analytical}\n"
                    )
                if (rows - repeated).abs().max() > nondet_tol:
                    raise GradcheckError(
                        f"two backward passes differ by more than nondet_tol={nondet_tol}"
                    )

    def tangents(self, input: Tensor, direction: Tensor) -> list[Tensor]:
        with dual_level():
            dual = make_dual(input, direction)
            outputs = self.outputs([dual if x is input else x for x in self.arguments])
            pairs = map(unpack_dual, outputs)
            return [zeros_like(y) if tangent is None else tangent for y, tangent in pairs]

    def check_tangents(
        self, eps: float, atol: float, rtol: float, generator: Generator | None
    ) -> None:
        for k, input in enumerate(self.inputs):
            for move in _directions(input, generator) if input.numel() else ():
                quotients = self.difference_quotients(input, move, eps)
                tangents = map(_reals, self.tangents(input, _shaped_like(move, input)))
                for i, (numerical, analytical) in enumerate(zip(quotients, tangents)):
                    if not allclose(analytical, numerical, rtol, atol):
                        raise GradcheckError(
                            f"Jacobian computed with forward mode mismatch for output {i} with "
                            f"respect to input {k},\nnumerical:{numerical}\n"
                            f"analytical:{analytical}\n"
                        )

    def check_batched_tangents(self, atol: float, rtol: float) -> None:
        for input in self.inputs:
            push = partial(self.tangents, input)
            _check_batch(
                "forward gradients", push, vmap(push, randomness="same"), input, atol, rtol
            )

    def check_zeros(self, with_undefined: bool) -> None:
        """A zero gradient, or none at all, must give zeros."""
        for output in (y for y in self.outputs() if y.requires_grad):
            for end in (output, _WithoutGradient.apply(output))[: 1 + with_undefined]:
                try:
                    grads = self.gradients(end, zeros_like(output))
                except RuntimeError as error:
                    raise GradcheckError("backward fails on an undefined gradient") from error
                if any(g.any() for g in grads):
                    raise GradcheckError("backward is not multiplied by the output's gradient")

    def check_batches(self, atol: float, rtol: float) -> None:
        for output in (y for y in self.outputs() if y.requires_grad):
            pull = partial(self.gradients, output)
            _check_batch("gradients", pull, partial(pull, is_batched=True), output, atol, rtol)


def _check_batch(
    what: str, of_one: Any, of_batch: Any, model: Tensor, atol: float, rtol: float
) -> None:
    seeds = [
        _shaped_like(next(_directions(model, Generator().manual_seed(n))), model) for n in (0, 1)
    ]
    one_by_one = map(stack, zip(*map(of_one, seeds)))
    try:
        together = of_batch(stack(seeds))
    except RuntimeError as error:
        raise GradcheckError(f"While computing batched {what}, got: {error}") from error
    if not all(allclose(*pair, rtol, atol) for pair in zip(together, one_by_one)):
        raise GradcheckError(f"batched {what} differ from those taken one by one")


def gradcheck(
    func: Callable[..., Any],
    inputs: Any,
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
    nondet_tol: float = 0.0,
    check_undefined_grad: bool = True,
    check_grad_dtypes: bool = False,
    check_batched_grad: bool = False,
    check_batched_forward_grad: bool = False,
    check_forward_ad: bool = False,
    check_backward_ad: bool = True,
    fast_mode: bool = False,
    masked: bool | None = None,
) -> bool:
    """Whether `func`'s gradients at `inputs`, which should be double, match finite differences.

    `fast_mode` compares one random projection of each Jacobian. `check_grad_dtypes` always holds,
    as the engine casts each gradient to its input's dtype. With `masked`, only what a sparse input
    stores is varied.
    """
    if not (check_backward_ad or check_forward_ad):
        raise AssertionError("gradcheck(): one of check_backward_ad and check_forward_ad must hold")
    if (check_batched_grad and not check_backward_ad) or (
        check_batched_forward_grad and not check_forward_ad
    ):
        raise AssertionError("gradcheck(): a batched check needs the plain one of its mode")
    if any(isinstance(x, Tensor) and x.layout is not strided for x in _as_tuple(inputs)):
        func, inputs = late.as_dense_function(func, _as_tuple(inputs), bool(masked))
    comparison, generator = (
        _Comparison(func, inputs, bool(masked)),
        Generator() if fast_mode else None,
    )
    try:
        if check_backward_ad:
            comparison.check_jacobians(eps, atol, rtol, nondet_tol, generator)
            comparison.check_zeros(check_undefined_grad)
        if check_forward_ad:
            comparison.check_tangents(eps, atol, rtol, generator)
        if check_batched_grad:
            comparison.check_batches(atol, rtol)
        if check_batched_forward_grad:
            comparison.check_batched_tangents(atol, rtol)
    except GradcheckError:
        if raise_exception:
            raise
        return False
    return True


def gradgradcheck(
    func: Callable[..., Any],
    inputs: Any,
    grad_outputs: Any = None,
    *,
    gen_non_contig_grad_outputs: bool = False,
    check_fwd_over_rev: bool = False,
    check_rev_over_rev: bool = True,
    **options: Any,
) -> bool:
    """gradcheck() of `func`'s gradients, for `grad_outputs` or random ones. With its options."""
    arguments = _as_tuple(inputs)

    def live(values: Sequence[Any]) -> list[Tensor]:
        return [value for value in values if isinstance(value, Tensor) and value.requires_grad]

    def random_like(output: Tensor) -> Tensor:
        seed = output.new_empty((*output.shape, 1 + gen_non_contig_grad_outputs)).uniform_(-1, 1)
        return seed[..., 0].detach().requires_grad_()

    def gradients(*values: Any) -> list[Tensor]:
        given, seeds = values[: len(arguments)], values[len(arguments) :]
        outputs = live(_as_tuple(func(*given)))
        grads = grad(outputs, live(given), seeds, create_graph=True, allow_unused=True)
        return [g for g in grads if g is not None]

    if grad_outputs is None:
        grad_outputs = [random_like(output) for output in live(_as_tuple(func(*arguments)))]
    everything = (*arguments, *_as_tuple(grad_outputs))
    modes = {"check_backward_ad": check_rev_over_rev, "check_forward_ad": check_fwd_over_rev}
    return gradcheck(gradients, everything, **modes, **options)
