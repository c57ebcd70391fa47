"""The checks that one operator goes through."""

from __future__ import annotations

import contextlib
import dataclasses
import operator
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.testing._internal.opinfo.core import BinaryUfuncInfo, OpInfo, UnaryUfuncInfo

from .cases import JUNK, Case, Mismatch, Skip, leaves, noise, walk, widen
from .comparing import (
    ROUNDING_CAP,
    ROUNDING_FACTOR,
    compare_structure,
    compare_types,
    expect,
    identical,
    tolerance,
)
from .determined import DETERMINED, LOSSES
from .scope import MORE_FINITE, PRECISION_FREE, STRIDED, Function, T, entry_for, matches
from .sides import TORCH, Side


@dataclasses.dataclass
class Outcome:
    result: Any  # what the call returned, in the side's own objects
    inputs: list[Any]  # its tensor arguments afterwards, likewise
    side: Side
    values: list[Tensor]  # the result, copied into PyTorch

    def pairs(self, view: Function, related: Function) -> list[tuple[int, int]]:
        """The (result, argument) positions at which two tensors are related."""
        ys, xs = map(view, self.side.tensors(self.result)), [*map(view, self.inputs)]
        return [(i, j) for i, y in enumerate(ys) for j, x in enumerate(xs) if related(y, x)]

    def returned(self) -> list[tuple[int, int]]:
        return self.pairs(id, operator.eq)

    def aliases(self) -> list[tuple[int, int]]:
        return self.pairs(self.side.extent, lambda a, b: max(a[0], b[0]) < min(a[1], b[1]))

    def strides(self) -> list[list[int]]:
        """Those of empty tensors, and of dims of size 1, mean nothing."""
        tensors = [t for t in self.side.tensors(self.result) if t.numel()]
        return [[step for size, step in zip(t.shape, t.stride()) if size > 1] for t in tensors]


class Trial:
    """The checks of one op. Each returns on a pass, and otherwise raises."""

    def __init__(self, op: OpInfo, library: Side, seed: int) -> None:
        self.op, self.library, self.seed = op, library, seed
        self.determined = entry_for(op, DETERMINED) or (lambda _, out: out)
        self.loss = entry_for(op, LOSSES)
        self.strided = matches(op, STRIDED) or isinstance(op, (UnaryUfuncInfo, BinaryUfuncInfo))

    def run(self, side: Side, case: Case) -> Outcome:
        call, inputs = side.bind(self.op, case)
        result = call()
        return Outcome(result, inputs, side, [side.get(x) for x in leaves(result) if x is not None])

    def reference(self, action: Callable[[Side], T]) -> tuple[T, bool]:
        """PyTorch's answer, and whether it drew random numbers."""
        state = torch.default_generator.manual_seed(self.seed).get_state()
        try:
            return action(TORCH), not state.equal(torch.get_rng_state())
        except Exception as error:
            raise Skip(describe(error)) from error

    def both(self, action: Callable[[Side], T]) -> tuple[T, T, bool]:
        want, drew = self.reference(action)
        if drew:
            self.library.lib.manual_seed(self.seed)
        return action(self.library), want, drew

    def compare(self, got: Tensor, want: Tensor, what: str, precise: Sequence[Tensor] = ()) -> None:
        """precise: PyTorch's double-precision result, then its results for jittered inputs."""
        if got.equal(want):
            return
        ok = (got == want) | (got.isnan() & want.isnan())
        # nextafter moves by one unit in the last place, which any tolerance would hide.
        if (want.is_floating_point() or want.is_complex()) and self.op.name != "nextafter":
            rtol, atol = tolerance(self.op, dtype := want.dtype)
            got, want = widen(got), widen(want)
            ok = torch.isclose(got, want, rtol, atol, equal_nan=True)
            if precise and all(t.shape == want.shape for t in precise):
                exact, size = widen(precise[0]), want.abs().nan_to_num(0, 0).clamp(min=1)
                error = torch.stack([(t - exact).abs() for t in (want, *precise)]).amax(0)
                if isinstance(self.op, (UnaryUfuncInfo, BinaryUfuncInfo)):
                    error = (want - exact).abs()
                    error = error.where(error <= ROUNDING_CAP * size, 0)
                else:  # errors mix across elements, so the worst one sets the scale
                    error = error.where(error <= ROUNDING_CAP * size.max(), 0).max()
                slack = atol + rtol * exact.abs() + ROUNDING_FACTOR * error
                ok |= ((got - exact).abs() <= slack) & exact.isfinite()
                ok |= (got == exact.to(dtype)) & ~want.isfinite()  # a true overflow
        if not ok.all():
            at = tuple((~ok).nonzero()[0].tolist())
            where = f"{what}: {int((~ok).sum())}/{ok.numel()} elements differ, first at {list(at)}"
            raise Mismatch(f"{where}: got {got[at].item()}, expected {want[at].item()}")

    def precise(self, case: Case, digest: Callable[[Outcome], list[Tensor]]) -> list[list[Tensor]]:
        """Results in double precision: exact, then with inputs moved by a float32 rounding."""

        def jitter(x: Any, seed: int) -> Any:
            inexact = isinstance(x, Tensor) and (x.is_floating_point() or x.is_complex())
            return x * (1 + 2**-24 * noise(x, seed)) if inexact else x

        wide = case.map(widen)
        variants = [wide, *(wide.map(partial(jitter, seed=i)) for i in range(3))]
        results = []
        torch.set_default_dtype(torch.float64)
        with contextlib.suppress(Exception):
            for variant in variants:
                results.append(digest(self.run(TORCH, variant)))
        torch.set_default_dtype(torch.float32)
        return results

    def values(self, case: Case) -> None:
        if case.form == "out":
            blank, _ = self.reference(lambda side: self.run(side, case).result)
            if not all(isinstance(t, Tensor) for t in leaves(blank)):
                raise Skip("the result is not made of tensors")
            blank = tuple(blank) if isinstance(blank, tuple) else blank
            out = walk(lambda t: t.new_full(t.shape, JUNK), blank)
            case = dataclasses.replace(case, kwargs={**case.kwargs, "out": out})
        got, want, drew = self.both(lambda side: self.run(side, case))
        compare_structure(got.result, want.result, self.library.lib.Tensor)
        compare_types(got.values, want.values)
        returned = want.returned()
        if case.form in ("in-place", "out"):
            expect("(result, argument) pairs that are one object", got.returned(), returned)
        expect("(result, argument) pairs that share memory", got.aliases(), want.aliases())
        is_view = case.form not in ("in-place", "out") and want.aliases()
        if self.strided or is_view:
            expect("strides", got.strides(), want.strides())
        written = []  # arguments that PyTorch updates without returning them
        for i, before in enumerate(TORCH.tensors([case.args, case.kwargs])):
            if all(i != j for _, j in returned):
                if not identical(want.side.get(want.inputs[i]), before):
                    written.append(i)
                elif not identical(self.library.get(got.inputs[i]), before):
                    raise Mismatch(f"tensor argument {i} was modified")

        def digest(o: Outcome) -> list[Tensor]:
            return self.determined(case, o.values) + [o.side.get(o.inputs[i]) for i in written]

        for i, (g, w) in enumerate(zip(digest(got), digest(want), strict=True)):
            try:
                self.compare(g, w, f"value {i}")
            except Mismatch:  # rounding may yet explain it
                if drew and not matches(self.op, PRECISION_FREE):
                    raise
                self.compare(g, w, f"value {i}", [p[i] for p in self.precise(case, digest)])

    forms = values

    def meta(self, case: Case) -> None:
        """Without data, results have the same shapes and dtypes, wherever PyTorch's do."""

        def outline(side: Side) -> list[tuple[str, list[int]]]:
            tensors = side.tensors(side.bind(self.op, case)[0]())
            return [(str(t.dtype), list(t.shape)) for t in tensors]

        want, _ = self.reference(outline)
        if self.reference(lambda _: outline(Side("torch", "meta")))[0] != want:
            raise Skip("PyTorch disagrees with itself")
        expect("results on meta", outline(Side("rushlight", "meta")), want)

    def errors(self, case: Case) -> None:
        def raised(side: Side) -> Exception | None:
            call, _ = side.bind(self.op, case)  # a missing name is not the expected error
            try:
                call()
            except Exception as error:
                return error
            return None

        want, _ = self.reference(raised)
        if want is None:
            raise Skip("PyTorch raises nothing")
        kind = next(c for c in type(want).__mro__ if c.__module__ == "builtins")
        got = raised(self.library)
        unwritten = isinstance(got, NotImplementedError) and kind is not NotImplementedError
        if unwritten or not isinstance(got, kind):
            raise Mismatch(f"expected {kind.__name__}, got {describe(got) if got else 'no error'}")

    def gradients(self, side: Side, case: Case, order: int) -> tuple[list[bool], list[Tensor]]:
        """Which results are differentiable, and the vector-Jacobian products up to an order."""
        call, arguments = side.bind(self.op, case)
        outputs = side.tensors((self.loss or case.loss)(call()))
        flags = [bool(out.requires_grad) for out in outputs]
        inputs, found = [x for x in arguments if x.requires_grad], []
        if side is TORCH and not (inputs and any(flags)):
            raise Skip("nothing to differentiate")
        for more in reversed(range(order)):
            live = {i: y for i, y in enumerate(outputs) if y is not None and y.requires_grad}
            seeds = [noise(side.get(y), self.seed + 100 * more + i) for i, y in live.items()]
            cotangents = [side.put(t.requires_grad_(more > 0), {}) for t in seeds]
            vjp = partial(side.lib.autograd.grad, create_graph=more > 0, allow_unused=True)
            outputs = vjp([*live.values()], inputs, cotangents) if live else [None] * len(inputs)
            for x, g in zip(inputs, outputs, strict=True):  # clone() gives lazy zeros a storage
                found.append(side.get(x).zero_() if g is None else side.get(g.clone()))
            inputs = inputs + cotangents
        return flags, found

    def grad(self, case: Case, order: int = 1) -> None:
        got, want, _ = self.both(lambda side: self.gradients(side, case, order))
        expect("requires_grad of results", got[0], want[0])
        compare_types(got[1], want[1])
        for i, (g, w) in enumerate(zip(got[1], want[1], strict=True)):
            expected = g.where(w.isnan(), w) if matches(self.op, MORE_FINITE) else w
            self.compare(g, expected, f"gradient {i}")

    def gradgrad(self, case: Case) -> None:
        self.grad(case, order=2)


def describe(error: BaseException) -> str:
    text = str(error).partition("\n")[0][:240]
    return text if isinstance(error, (Mismatch, Skip)) else f"{type(error).__name__}: {text}"
