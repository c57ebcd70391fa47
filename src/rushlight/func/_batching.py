"""vmap's layer: the choice of a rule for each operator, and the rules that users write."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, partial
from typing import Any, NamedTuple

from .._base.trees import tree_flatten, tree_leaves, tree_map
from .._core import Op, Tensor
from .._dispatch.layers import needs_gradient
from .._formulas.flags import OPAQUE, Kind
from .._ops.copies.joining import stack
from ..autograd.function import Function, record_call, run_forward
from . import _batch_indexing, _batch_layers, _batch_shapes  # noqa: F401
from ._batch import OWN_RULES, Batch, Rule
from ._batch_random import draw
from ._batch_rules import SHARED_RULES, one_by_one, pointwise
from ._levels import Arguments, as_tuple, is_write, parameter_names, written


class VmapInfo(NamedTuple):
    """What a user's rule is told about the batch."""

    batch_size: int
    randomness: str


def _refuse_reading(batch: Batch, op: Op, arguments: Arguments) -> None:
    if batch.is_over:
        batch.outlived(arguments[0][0])
    raise RuntimeError(
        f"{op.__name__}(): reading data, as `if` and item() do, is not possible under vmap(), "
        f"where a tensor stands for {batch.size} samples; choose between values with where()"
    )


def _write(rule: Rule, batch: Batch, op: Op, arguments: Arguments) -> Any:
    for target in as_tuple(result := written(op, arguments)):
        if not batch.owns(target):
            raise RuntimeError(
                f"under vmap(), the values of {batch.size} samples cannot be written into a tensor "
                f"of shape {list(target.shape)} that is captured or shared by all of them; use the "
                "form that returns a new tensor, or make this one with new_zeros() of a sample"
            )
    rule(batch, op, arguments)
    return result


def rule_of(op: Op) -> Rule:
    declaration = op.declaration
    if declaration.forms & OPAQUE:
        return _refuse_reading
    if declaration.kind == Kind.POINTWISE:
        return pointwise
    if "generator" in parameter_names(op):
        return draw
    shared = (rule for kind, rule in SHARED_RULES.items() if declaration.forms & kind)
    return OWN_RULES.get(op.key) or next(shared, one_by_one)


@cache
def _entry_of(op: Op) -> Rule:
    rule = rule_of(op)
    return partial(_write, rule) if is_write(op) and rule is not draw else rule


class Batching(Batch):
    def call(self, op: Op, arguments: Arguments) -> Any:
        return _entry_of(op)(self, op, arguments)

    def _by_users_rule(self, name: str, rule: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        in_dims = tree_map(lambda leaf: 0 if self.owns(leaf) else None, args)
        rows = self.unwrapped(args)
        found = rule(VmapInfo(self.size, self.randomness), in_dims, *rows, **kwargs)
        if not isinstance(found, tuple) or len(found) != 2:
            raise RuntimeError(f"the vmap rule of {name} must return (output, out_dims)")
        leaves, structure = tree_flatten(found[0])
        given = {id(row): arg for row, arg in zip(tree_leaves(rows), tree_leaves(args))}
        dims = dims_for(found[1], structure)
        if dims is None:
            raise RuntimeError(
                f"the vmap rule of {name} gave the out_dims {found[1]}, which do not match its "
                f"output, {structure}"
            )
        return structure.unflatten(
            leaf
            if dim is None
            else given[id(leaf)]
            if dim == 0 and self.owns(given.get(id(leaf)))
            else self.wrapped(leaf.movedim(dim, 0) if dim else leaf)
            for leaf, dim in zip(leaves, dims)
        )

    def apply_function(self, cls: Any, args: Arguments, kwargs: dict[str, Any]) -> Any:
        if not self.holds_any(args):
            with self.beneath():
                return cls.apply(*args, **kwargs)
        has_rule = cls.vmap is not Function.vmap
        tensors = [leaf for leaf in tree_leaves(args) if isinstance(leaf, Tensor)]
        if cls.setup_context is Function.setup_context and not needs_gradient(*tensors):
            return record_call(cls, args, partial(run_forward, cls, args, kwargs))
        self.check_function(cls)
        if has_rule == cls.generate_vmap_rule:
            raise RuntimeError(
                f"vmap(): {cls.__name__} must either define vmap() or set generate_vmap_rule=True"
            )
        rule = cls.vmap if has_rule else partial(_generated_rule, cls)
        with self.beneath():
            return self._by_users_rule(cls.__name__, rule, args, kwargs)

    def apply_operator(self, operator: Any, values: list[Any]) -> Any:
        with self.beneath():
            if not self.holds_any(values):
                return operator._route(values)
            if rule := operator._rules.get("vmap"):
                args, kwargs = operator._schema.spread(values, keeps_defaults=True)
                return self._by_users_rule(operator._name, rule, tuple(args), kwargs)

            def of_sample(sample: int) -> Any:
                pick = lambda leaf: self.rows(leaf)[sample] if self.owns(leaf) else leaf  # noqa: E731
                return operator._route(tree_map(pick, values))

            def joined(*column: Any) -> Any:
                return column[0] if column[0] is None else self.wrapped(stack(column))

            return tree_map(joined, *map(of_sample, range(self.size)))


def dims_for(dims: Any, structure: Any) -> list[Any] | None:
    """A dim for each leaf, from a tree of them that may stop short. None if it does not fit."""
    if dims is None or isinstance(dims, int) or structure.is_leaf():
        return [dims] * structure.num_leaves
    try:
        parts = list(map(dims_for, structure._children_of(dims), structure.children_specs))
    except ValueError:
        return None
    return None if None in parts else [dim for part in parts if part for dim in part]


class _SampleContext:
    """A Function's ctx as one sample sees it. The real one holds the rows."""

    def __init__(self, ctx: Any, batch: Batching) -> None:
        vars(self).update(_ctx=ctx, _batch=batch)

    def __getattr__(self, name: str) -> Any:
        method = getattr(self._ctx, name)
        if name not in ("save_for_backward", "save_for_forward"):
            return method

        def save(*tensors: Tensor | None) -> None:
            self._ctx._varying[name] = list(map(self._batch.owns, tensors))
            method(*self._batch.unwrapped(tensors))

        return save

    def __setattr__(self, name: str, value: Any) -> None:
        setattr(self._ctx, name, value)

    def mark_dirty(self, *tensors: Tensor) -> None:
        self._ctx.mark_dirty(*self._batch.unwrapped(tensors))

    def mark_non_differentiable(self, *tensors: Tensor) -> None:
        self._ctx.mark_non_differentiable(*self._batch.unwrapped(tensors))

    @property
    def saved_tensors(self) -> tuple[Any, ...]:
        ctx = self._ctx
        varying = ctx._varying.get(
            "save_for_forward" if ctx._is_in_jvp else "save_for_backward", ()
        )
        return tuple(self._batch.wrapped(x) if v else x for x, v in zip(ctx.saved_tensors, varying))


def _generated_rule(cls: Any, info: VmapInfo, in_dims: Any, *rows: Any, **kwargs: Any) -> Any:
    """Applies a Function whose every step is the vmap of `cls`'s. All its outputs are batches."""

    def mapped(step: Callable[..., Any], ctx: Any, values: Any, dims: Any) -> Any:
        batch = Batching(*info)

        def entered(leaf: Any, dim: int | None) -> Any:
            return batch.wrapped(leaf) if isinstance(leaf, Tensor) and dim is not None else leaf

        context = () if ctx is None else (_SampleContext(ctx, batch),)
        found = batch.run(step, *context, *tree_map(entered, values, dims))
        return tree_map(lambda leaf: batch.rows(leaf) if isinstance(leaf, Tensor) else leaf, found)

    def all_batched(tree: Any) -> Any:
        return tree_map(lambda leaf: 0, tree)

    def forward(*inputs: Any) -> Any:
        return mapped(partial(cls.forward, **kwargs), None, inputs, in_dims)

    def setup_context(ctx: Any, inputs: Any, output: Any) -> None:
        ctx._varying = {}
        mapped(cls.setup_context, ctx, (inputs, output), (in_dims, all_batched(output)))

    def backward(ctx: Any, *grads: Any) -> Any:
        # The engine sums the rows for an input that the samples share.
        return mapped(cls.backward, ctx, grads, all_batched(grads))

    def jvp(ctx: Any, *tangents: Any) -> Any:
        return mapped(cls.jvp, ctx, tangents, tuple(0 if dim == 0 else None for dim in in_dims))

    methods: Any = forward, setup_context, backward, jvp
    steps = {method.__name__: staticmethod(method) for method in methods}
    batched: Any = type(cls.__name__, (Function,), {**steps, "generate_vmap_rule": True})
    output = batched.apply(*rows)
    return output, tree_map(lambda leaf: 0 if isinstance(leaf, Tensor) else None, output)
