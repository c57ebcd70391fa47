"""Two more checks of an operator: vmap against a loop, and jvp against PyTorch's."""

from __future__ import annotations

import random
from typing import Any

import torch
from torch import Tensor

from .cases import Case, Mismatch, Skip, leaves, noise
from .comparing import compare_types
from .scope import matches
from .sides import TORCH, Side
from .trial import Trial

RANDOM = "rand* bernoulli *fractional_max_pool* *rrelu"  # also where they happen to draw nothing
BY_STRIDES = "as_strided* view_as_complex"  # whose meaning depends on the layout
HERMITIAN = "*cholesky *cholesky_ex linalg.eig*h *.hermitian"  # so a direction must be too


class TransformTrial(Trial):
    def as_function(self, side: Side, case: Case) -> tuple[Any, list[Any]]:
        """The call as a function of its tensor arguments, and those."""
        own = case.map(lambda x: side.put(x.detach() if isinstance(x, Tensor) else x, {}))
        function = side.function(self.op, case.form)

        def call(*tensors: Any) -> Any:
            given = iter(tensors)
            filled = own.map(lambda x: next(given) if isinstance(x, side.lib.Tensor) else x)
            args = filled.args
            if case.form == "in-place":
                args = (args[0].clone(), *args[1:])
            return function(*args, **filled.kwargs)

        return call, side.tensors([own.args, own.kwargs])

    def other_sample(self, tensor: Tensor) -> Tensor:
        """Different values that suit the operator as well: smaller floats, reordered indices."""
        if tensor.is_floating_point() or tensor.is_complex():
            return tensor * 0.75
        return (
            tensor.flip(-1) if tensor.ndim and tensor.dtype in (torch.int64, torch.bool) else tensor
        )

    def against_a_loop(self, case: Case, call: Any, first: list[Any], digest: Any) -> None:
        """Some of the arguments vary between samples, each along a dim of its own."""
        side, lib, chance = self.library, self.library.lib, random.Random(case.label)
        if self.reference(lambda side: self.run(side, case))[1] or matches(self.op, RANDOM):
            raise Skip("random")
        if not first:
            raise Skip("no tensor")
        varies = [chance.random() < 0.6 for _ in first]
        varies[0 if case.form == "in-place" else chance.randrange(len(first))] = True
        second = [
            side.put(self.other_sample(side.get(x)), {}) if v else x for x, v in zip(first, varies)
        ]
        try:
            looped = [leaves(call(*[x.clone() for x in sample])) for sample in (first, second)]
        except Exception as error:
            raise Skip("the other sample does not suit") from error
        if not all(isinstance(y, lib.Tensor) for y in leaves(looped)):
            raise Skip("the result is not made of tensors")
        is_free = not matches(self.op, BY_STRIDES)
        dims = [
            chance.choice([0, 0, x.ndim]) * is_free if v else None for x, v in zip(first, varies)
        ]
        batches = [
            a if dim is None else lib.stack([a, b], dim) for a, b, dim in zip(first, second, dims)
        ]
        mapped = lib.vmap(lambda *xs: leaves(call(*xs)), tuple(dims))(*batches)
        for sample, (tensors, results) in enumerate(zip((first, second), looped)):
            got, want = ([*map(side.get, ys)] for ys in ([y[sample] for y in mapped], results))
            compare_types(got, want)
            for i, pair in enumerate(zip(digest(tensors, got), digest(tensors, want))):
                self.compare(*pair, f"sample {sample}, value {i}")

    def vmap(self, case: Case) -> None:
        def digest(tensors: list[Any], results: list[Tensor]) -> list[Tensor]:
            given = iter(map(self.library.get, tensors))
            same = case.map(lambda x: next(given) if isinstance(x, Tensor) else x)
            return self.determined(same, results)

        call, tensors = self.as_function(self.library, case)
        self.against_a_loop(case, call, [x.clone() for x in tensors], digest)

    def as_smooth_function(self, side: Side, case: Case, order: int) -> tuple[Any, list[Any], Any]:
        """The call's inexact results, or for `order` 1 its gradients; and which tensors move."""
        call, tensors = self.as_function(side, case)
        moves = [x.requires_grad for x in TORCH.tensors([case.args, case.kwargs])]

        def results(*given: Any) -> list[Any]:
            found = side.tensors((self.loss or case.loss)(call(*given)))
            return [y for y in found if y.is_floating_point() or y.is_complex()]

        if order == 0:
            return results, tensors, moves
        seeds = [side.put(noise(side.get(y), i), {}) for i, y in enumerate(results(*tensors))]

        def gradients(*given: Any) -> Any:
            function, primals = of_moving(results, given[: len(tensors)], moves)
            return side.lib.func.vjp(function, *primals)[1](list(given[len(tensors) :]))

        return gradients, tensors + seeds, moves + [True] * len(seeds)

    def vmap_of_vjp(self, case: Case) -> None:
        self.reference(lambda side: self.run(side, case))
        call, tensors, _ = self.as_smooth_function(self.library, case, 1)
        self.against_a_loop(case, call, [x.clone() for x in tensors], lambda _, found: found)

    def tangents(self, side: Side, case: Case, order: int) -> list[Tensor]:
        function, primals = of_moving(*self.as_smooth_function(side, case, order))
        directions = [noise(side.get(x), self.seed + i) for i, x in enumerate(primals)]
        if matches(self.op, HERMITIAN):
            directions[0] = directions[0] + directions[0].mH
        vectors = tuple(side.put(v, {}) for v in directions)
        found = side.lib.func.jvp(function, primals, vectors)[1]
        return [side.get(tangent.clone()) for tangent in found]

    def jvp(self, case: Case, order: int = 0) -> None:
        got, want, _ = self.both(lambda side: self.tangents(side, case, order))
        compare_types(got, want)
        for i, (g, w) in enumerate(zip(got, want, strict=True)):
            self.compare(g, g.where(w.isnan(), w), f"tangent {i}")

    def jvp_at_zero(self, case: Case) -> None:
        """Where a derivative is a convention, the tangent is at least a number if PyTorch's is."""
        zero = case.map(
            lambda x: (x.detach() * 0).requires_grad_() if getattr(x, "requires_grad", False) else x
        )
        if matches(self.op, "*pow*") and case.label.startswith("complex"):
            raise Skip("a complex power has no derivative at zero")
        got, want, _ = self.both(lambda side: self.tangents(side, zero, 0))
        if all(w.isfinite().all() for w in want) and not all(g.isfinite().all() for g in got):
            raise Mismatch("a tangent is not finite")

    def jvp_of_vjp(self, case: Case) -> None:
        self.jvp(case, 1)


def of_moving(function: Any, tensors: Any, moves: list[bool]) -> tuple[Any, tuple[Any, ...]]:
    """`function` of only the tensors that move, and those."""

    def partial(*given: Any) -> Any:
        moving = iter(given)
        return function(*[next(moving) if move else x for x, move in zip(tensors, moves)])

    return partial, tuple(x for x, move in zip(tensors, moves) if move)
