"""Operators with a derivative of the user's own."""

from __future__ import annotations

from .. import _core
from .._base.checks import warn
from .._base.devices import CPU
from .._base.dtypes import bool_
from .._core import Node, Tensor
from .._dispatch.declare import plain
from .._dispatch.layers import transforms
from .._formulas.flags import INTERNAL, OWN_ERRORS
from .._ops.creation.sized import zeros
from .grad_mode import no_grad

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import Any


class FunctionCtx(Node):
    """The `ctx` of one call of a Function, which is also its node in the graph."""

    needs_input_grad: tuple[bool, ...]
    variable: Any = None  # users keep their own attributes here, under any name
    _forward_cls: type[Function]
    _is_tensor_input: list[bool]
    _is_tensor_output: list[bool]
    _to_save: tuple[Tensor | None, ...] = ()
    _dirty: tuple[Tensor, ...] = ()
    _non_differentiable: tuple[Tensor, ...] = ()
    _for_forward: tuple[Tensor | None, ...] = ()
    _materializes_grads = True
    _is_in_jvp = False

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keep tensors for backward(), which finds them in `saved_tensors`."""
        self._to_save = _checked_tensors("save_for_backward", tensors)

    def save_for_forward(self, *tensors: Tensor | None) -> None:
        """Keep tensors for jvp(), which finds them in `saved_tensors`."""
        self._for_forward = _checked_tensors("save_for_forward", tensors)

    @property
    def saved_tensors(self) -> tuple[Any, ...]:
        """What save_for_backward() was given. Raises if one has since been overwritten."""
        return self._for_forward if self._is_in_jvp else self._saved()

    @property
    def saved_variables(self) -> tuple[Any, ...]:
        """The old name of saved_tensors."""
        warn("'saved_variables' is deprecated; use 'saved_tensors'", DeprecationWarning)
        return self.saved_tensors

    def mark_dirty(self, *args: Tensor) -> None:
        """Declare the inputs that forward() wrote to. It must also return them."""
        self._dirty = args

    def mark_non_differentiable(self, *args: Tensor) -> None:
        """Declare the outputs that take no gradient."""
        self._non_differentiable = args

    def set_materialize_grads(self, value: bool) -> None:
        """Choose whether backward() gets zeros, or None, for an output that has no gradient."""
        self._materializes_grads = value

    def apply(self, *grads: Tensor | None) -> Any:
        """Call the Function's backward()."""
        return self._forward_cls.backward(self, *grads)

    def _push(self, *tangents: Tensor | None) -> Any:
        self._is_in_jvp = True
        try:
            return self._forward_cls.jvp(self, *tangents)
        finally:
            self._is_in_jvp = False

    def _backward(self, grads: list[Tensor | None], wanted: object) -> Sequence[Tensor | None]:
        if self._materializes_grads:
            grads = [
                zeros(form[0], dtype=form[1], device=form[2])
                if grad is None and is_tensor
                else grad
                for grad, form, is_tensor in zip(grads, self._output_forms, self._is_tensor_output)
            ]
        returned = self.apply(*grads)
        gradients = returned if isinstance(returned, tuple) else (returned,)
        name, count = type(self).__name__, len(self._is_tensor_input)
        if len(gradients) < count or any(extra is not None for extra in gradients[count:]):
            raise RuntimeError(
                f"function {name} returned an incorrect number of gradients (expected {count}, "
                f"got {len(gradients)})"
            )
        for index, (gradient, is_tensor) in enumerate(zip(gradients, self._is_tensor_input)):
            if gradient is not None and not is_tensor:
                raise RuntimeError(
                    f"function {name} returned a gradient for input {index}, which is no Tensor"
                )
            if gradient is not None and not isinstance(gradient, Tensor):
                raise TypeError(
                    f"function {name} returned a {type(gradient).__name__} as gradient {index}"
                )
        return [
            gradient for gradient, is_tensor in zip(gradients, self._is_tensor_input) if is_tensor
        ]

    def _adopt(
        self, outputs: tuple[Any, ...], inputs: list[Tensor], is_recording: bool
    ) -> tuple[Any, ...]:
        """Make this node the history of what forward() returned."""
        for tensor in self._dirty:
            if not (_is_among(tensor, inputs) and _is_among(tensor, outputs)):
                raise RuntimeError(
                    f"{type(self).__name__}: a dirty tensor must be an input and an output"
                )
            _core.check_write_allowed(tensor, is_recording)
            if (
                is_recording
                and tensor._base is not None
                and (len(outputs) > 1 or tensor is not inputs[0])
            ):
                raise RuntimeError(
                    f"{type(self).__name__}: a view can be written in place only as the first "
                    "tensor input and the only output"
                )
            _core.finish_write(tensor)
        self._is_tensor_output = [isinstance(output, Tensor) for output in outputs]
        for output, is_tensor in zip(outputs, self._is_tensor_output):
            self._add_output(output if is_tensor else _core.new_empty((0,), bool_, CPU))
        adopted = [
            self._adopt_one(output, index, inputs, is_recording)
            if isinstance(output, Tensor)
            else output
            for index, output in enumerate(outputs)
        ]
        if is_recording:
            self._save(self._to_save)
        self._to_save = self._dirty = self._non_differentiable = self._for_forward = ()
        return tuple(adopted)

    def _adopt_one(
        self, output: Tensor, index: int, inputs: list[Tensor], is_recording: bool
    ) -> Tensor:
        is_continuous = output.dtype.is_floating_point or output.dtype.is_complex
        takes_gradient = (
            is_recording and is_continuous and not _is_among(output, self._non_differentiable)
        )
        if _is_among(output, self._dirty):
            if takes_gradient:
                _core.rewrite_history(output, self, index)
            return output
        if not takes_gradient:
            return output.detach() if output.requires_grad else output
        # A tensor that was there before keeps its own place in the graph.
        if _is_among(output, inputs) or (
            output.requires_grad
            and (output._base is None or not output.is_leaf)
            and output.grad_fn is not self  # returned twice
        ):
            with no_grad():
                output = output[...]
        _core.mark_function_view(output)
        _core.set_history(output, self, index)
        return output


def _checked_tensors(operation: str, tensors: tuple[Any, ...]) -> tuple[Tensor | None, ...]:
    for index, tensor in enumerate(tensors):
        if tensor is not None and not isinstance(tensor, Tensor):
            raise TypeError(
                f"{operation}(): argument {index} is a {type(tensor).__name__}, not a Tensor; keep "
                "it as an attribute of ctx"
            )
    return tensors


def _is_among(tensor: Tensor, values: Sequence[object]) -> bool:
    return any(tensor is value for value in values)


class Function:
    """Subclass this with static methods forward() and backward(), and call apply().

    Either forward(ctx, *inputs) prepares `ctx` itself, or forward(*inputs) leaves that to
    setup_context(ctx, inputs, output), as the transforms of rushlight.func require.
    """

    generate_vmap_rule = False  # whether vmap() may batch the other methods, in place of a rule
    _backward_cls: type[FunctionCtx]

    def __init_subclass__(cls) -> None:
        members = {"_forward_cls": cls, "__module__": __name__}
        cls._backward_cls = type(f"{cls.__name__}Backward", (FunctionCtx,), members)
        if "vjp" in vars(cls):
            cls.backward = vars(cls)["vjp"]  # type: ignore[method-assign]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        raise RuntimeError(
            f"a Function is not called through an instance; use {type(self).__name__}.apply()"
        )

    @staticmethod
    def forward(*args: Any, **kwargs: Any) -> Any:
        """Compute the outputs. Nothing is recorded meanwhile."""
        raise NotImplementedError("a Function must define forward()")

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> Any:
        """Prepare `ctx` for backward(), if forward() does not take it."""
        raise NotImplementedError("this Function does not define setup_context()")

    @staticmethod
    def backward(ctx: Any, *grad_outputs: Any) -> Any:
        """From a gradient for each output, a gradient or None for each input."""
        raise NotImplementedError(
            f"{ctx._forward_cls.__name__} must define backward() to be differentiated"
        )

    @staticmethod
    def jvp(ctx: Any, *grad_inputs: Any) -> Any:
        """From a tangent for each input, a tangent or None for each output."""
        raise NotImplementedError(
            f"{ctx._forward_cls.__name__} must define jvp() to be differentiated in forward mode"
        )

    @staticmethod
    def vmap(info: Any, in_dims: Any, *args: Any) -> Any:
        """From inputs with their samples along `in_dims`, the pair (output, out_dims)."""
        raise NotImplementedError("this Function does not define vmap()")

    @classmethod
    def apply(cls, *args: Any, **kwargs: Any) -> Any:
        """Run forward(), and record it in the graph."""
        return _apply_function.run(((cls, *args), kwargs))  # type: ignore[attr-defined]


class InplaceFunction(Function):
    """An old base class, which adds nothing."""


@plain(INTERNAL | OWN_ERRORS)
def _apply_function(cls: type[Function], /, *args: Any, **kwargs: Any) -> Any:
    takes_context = cls.setup_context is Function.setup_context
    if kwargs or not takes_context:
        args, kwargs = _by_position(cls.forward, (None,) * takes_context, args, kwargs)
    args = _core.outlived(args)
    if layers := transforms():
        return layers[0].apply_function(cls, args, kwargs)
    return record_call(cls, args, lambda ctx: run_forward(cls, args, kwargs, ctx))


def run_forward(
    cls: type[Function], args: tuple[Any, ...], kwargs: dict[str, Any], ctx: Any
) -> Any:
    if cls.setup_context is Function.setup_context:
        return cls.forward(ctx, *args, **kwargs)
    result = cls.forward(*args, **kwargs)
    cls.setup_context(ctx, args, result)
    return result


def new_context(cls: type[Function], args: tuple[Any, ...], is_recording: bool) -> FunctionCtx:
    inputs = [arg for arg in args if isinstance(arg, Tensor)] if is_recording else ()
    ctx = _core.make_node(cls._backward_cls, inputs)
    ctx.needs_input_grad = tuple([isinstance(arg, Tensor) and arg.requires_grad for arg in args])
    ctx._is_tensor_input = [isinstance(arg, Tensor) for arg in args]
    return ctx


def record_call(cls: type[Function], args: tuple[Any, ...], compute: Callable[[Any], Any]) -> Any:
    """What compute(ctx) returns, with `ctx` as its history."""
    inputs = [arg for arg in args if isinstance(arg, Tensor)]
    is_recording = _core.grad_enabled() and any(input.requires_grad for input in inputs)
    ctx = new_context(cls, args, is_recording)
    with no_grad():
        result = compute(ctx)
    if not isinstance(result, tuple):
        return ctx._adopt((result,), inputs, is_recording)[0]
    return ctx._adopt(result, inputs, is_recording)


def _by_position(
    forward: Callable[..., Any],
    leading: tuple[None, ...],
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
) -> tuple[tuple[Any, ...], dict[str, Any]]:
    """backward() returns gradients by position, so keywords and defaults are given theirs."""
    import inspect

    bound = inspect.signature(forward).bind(*leading, *args, **kwargs)
    bound.apply_defaults()
    return bound.args[len(leading) :], bound.kwargs


class Error(Node):
    """Stands where a derivative is missing, and raises if backward reaches it."""

    def _backward(self, grads: list[Tensor | None], wanted: object) -> Sequence[Tensor | None]:
        raise RuntimeError(
            "trying to differentiate twice a function that was marked with @once_differentiable"
        )


def once_differentiable(fn: Callable[..., Any]) -> Callable[..., Any]:
    """Marks a backward() whose own steps must not be differentiated."""
    import functools

    @functools.wraps(fn)
    def backward(ctx: FunctionCtx, *grads: Any) -> Any:
        with no_grad():
            returned = fn(ctx, *grads)
        live = [grad for grad in grads if isinstance(grad, Tensor) and grad.requires_grad]
        if not (live and _core.grad_enabled()):
            return returned
        barrier = _core.make_node(Error, live)
        returned = returned if isinstance(returned, tuple) else (returned,)
        gradients = [g if g is None else g.detach() for g in returned]
        for index, gradient in enumerate(g for g in gradients if g is not None):
            barrier._add_output(gradient)
            _core.set_history(gradient, barrier, index)
        return tuple(gradients)

    return backward
