"""Operators that are declared at run time, and the way from a call of one to its kernel.

A call meets autocast, then autograd, then the layers, which see one leaf, and then a kernel.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from .. import _core, amp
from .._base.devices import device
from .._core import Tensor
from .._dispatch.declare import Declaration
from .._dispatch.layers import transforms
from .._dispatch.registry import OPERATORS, register
from .._formulas.flags import OPAQUE, OWN_ERRORS, Form, Kind
from ..autograd.function import Function, record_call
from ..ops._overloads import PACKETS, OpOverload, OpOverloadPacket
from ..ops._schemas import Schema, converted, described, tensors_in

Kernel = Callable[..., Any]
IMPLICIT, EXPLICIT = "CompositeImplicitAutograd", "CompositeExplicitAutograd"
# By an operator's full name, then by dispatch key. A rule may come before its operator does.
# Beside PyTorch's keys there are "fake", "backward" and "vmap".
RULES: dict[str, dict[str, Any]] = {}
DEFINED: dict[str, CustomOperator] = {}


def key_of(device_type: str) -> str:
    return "Meta" if device_type == "meta" else device_type.upper()


class CustomOperator(OpOverload):
    """`is_opaque` is for custom_op(), whose kernels autograd and the meta device never enter."""

    def __init__(self, schema: Schema, tags: Any = (), is_opaque: bool = False) -> None:
        tags = tags if isinstance(tags, (tuple, list, set)) else [tags] * (tags is not None)
        super().__init__(schema, self._route, tags)
        if known := DEFINED.get(self._name):
            raise RuntimeError(f"{self._name} is already defined, as {known._schema}")
        self._is_opaque, self._rules = is_opaque, RULES.setdefault(self._name, {})
        declaration: Any = Declaration(Kind.PLAIN, OPAQUE | OWN_ERRORS, name=self._name)
        declaration.key = declaration.full_name = self._name
        declaration.body, declaration.overload = self._run_kernel, self
        self._leaf = _core.make_op(declaration, self._name, Form.AS_FUNCTION)
        register(self._name, self._leaf)
        name = "_".join(("GeneratedBackwardFor", self.namespace, self._opname, self._overloadname))
        self._recorded: Any = type(name, (_Recorded,), {})
        PACKETS.setdefault(schema.name, OpOverloadPacket(schema.name))._add(self)
        DEFINED[self._name] = self

    def _remove(self) -> None:
        if DEFINED.get(self._name) is self:
            del DEFINED[self._name], OPERATORS[self._name]
            del self.overloadpacket._members[self._overloadname]
            if not self.overloadpacket._members:
                del PACKETS[self._schema.name]

    def _device_type(self, values: Sequence[Any]) -> str:
        types = {tensor.device.type for tensor in tensors_in(values)}
        types = types or {value.type for value in values if isinstance(value, device)}
        return max(types or {"cpu"})  # meta before a GPU, and that before the CPU

    def _kernel_for(self, device_type: str) -> Kernel | None:
        keys = [key_of(device_type), EXPLICIT, f"{EXPLICIT}NonFunctional"]
        if device_type == "meta":
            keys = ["fake", *keys[: 1 if self._is_opaque else None]]
        return next((self._rules[key] for key in keys if key in self._rules), None)

    def _route(self, values: list[Any]) -> Any:
        rules, (args, kwargs) = self._rules, self._schema.spread(values)
        device_type = self._device_type(values)
        key, has_kernel = key_of(device_type), self._kernel_for(device_type) is not None
        if f"Autocast{key}" in rules and amp.autocast_mode.is_autocast_enabled(device_type):
            return rules[f"Autocast{key}"](*args, **kwargs)
        if IMPLICIT in rules and not has_kernel:
            return self._checked(rules[IMPLICIT](*args, **kwargs))
        own_autograd = rules.get(f"Autograd{key}") or rules.get("Autograd")
        if own_autograd and (_core.grad_enabled() or not has_kernel):
            return self._checked(own_autograd(*args, **kwargs))
        if layers := transforms():
            return layers[0].apply_operator(self, values)
        if not _is_recorded(values):
            return self._call_leaf(values)
        call = _Call(self, values)
        if not (self._is_opaque or "backward" in rules):  # autograd may follow the kernel's steps
            call.compute()
            if any(tensor.requires_grad for tensor in tensors_in(call.result)):
                return call.result
        return self._record(call)

    def _record(self, call: _Call) -> Any:
        args = (call, *tensors_in(call.values))
        outputs = record_call(self._recorded, args, lambda ctx: self._recorded.forward(ctx, *args))
        return refilled(call.result, iter(outputs))

    def _with_history(self, values: list[Any], result: Any) -> Any:
        """For a transform that has had the result computed beneath it."""
        call = _Call(self, values)
        call.result, call.is_done = result, True
        return self._record(call) if _is_recorded(values) else result

    def _call_leaf(self, values: list[Any]) -> Any:
        written = [v for argument, v in zip(self._schema.arguments, values) if argument.is_write]
        versions = []
        for tensor in tensors_in(written):
            _core.check_write_allowed(tensor, False)
            versions.append(None if tensor.is_inference() else tensor._version)
        result = self._leaf.run(self._schema.spread(values))
        for tensor, version in zip(tensors_in(written), versions):
            if version is not None and tensor._version == version:  # as after a write through NumPy
                _core.finish_write(tensor)
        return result

    def _run_kernel(self, /, *args: Any, **kwargs: Any) -> Any:
        values = [*args, *kwargs.values()]
        if (kernel := self._kernel_for(device_type := self._device_type(values))) is None:
            if device_type == "meta" and self._is_opaque and not self._schema.returns:
                return None
            advice = "register_fake()" if device_type == "meta" else "register_kernel()"
            raise NotImplementedError(
                f"{self._name} has no kernel for the device {device_type!r}; add one with {advice}"
            )
        result = self._checked(kernel(*args, **kwargs))
        if self._is_opaque and device_type != "meta":
            self._check_aliases(self._schema.bind(args, kwargs), result)
        return result

    def _checked(self, result: Any) -> Any:
        returns = self._schema.returns
        results = (result,) if len(returns) == 1 else () if result is None else result
        try:
            if not isinstance(results, (tuple, list)):
                raise TypeError
            found = [converted(spec.type, x) for spec, x in zip(returns, results, strict=True)]
        except (TypeError, ValueError):
            raise RuntimeError(
                f"{self._name} returned {described(result)}, but its schema is {self._schema}"
            ) from None
        return found[0] if len(found) == 1 else tuple(found) or None

    def _check_aliases(self, values: list[Any], result: Any) -> None:
        """Autograd would miss a write through a result that is secretly another tensor's memory."""
        returns = self._schema.returns
        known = [
            (f"its argument {argument.name!r}", tensor.untyped_storage())
            for argument, value in zip(self._schema.arguments, values)
            for tensor in tensors_in(value)
        ]
        for spec, value in zip(returns, (result,) if len(returns) == 1 else result or ()):
            for tensor in tensors_in(None if spec.alias_info else value):
                memory = tensor.untyped_storage()
                for name in (name for name, other in known if other is memory):
                    raise RuntimeError(
                        f"a result of {self._name} is an alias of {name}, which its schema does "
                        "not say; return a clone()"
                    )
                known.append(("another result", memory))


def _is_recorded(values: list[Any]) -> bool:
    return _core.grad_enabled() and any(tensor.requires_grad for tensor in tensors_in(values))


def refilled(value: Any, items: Iterator[Any], other: Callable[[Any], Any] = lambda x: x) -> Any:
    """`value` with the next of `items` for each of its tensors."""
    if isinstance(value, Tensor):
        return next(items)
    if isinstance(value, (tuple, list)) and (
        type(value) is tuple or any(True for _ in tensors_in(value))
    ):
        return type(value)([refilled(item, items, other) for item in value])
    return other(value)


class _Call:
    def __init__(self, operator: CustomOperator, values: list[Any]) -> None:
        self.operator, self.values, self.is_done = operator, values, False

    def compute(self) -> None:
        if not self.is_done:
            self.result, self.is_done = self.operator._call_leaf(self.values), True


class _Recorded(Function):
    """The node of a call. It takes and gives tensors in a row, and the user's rule gets lists."""

    @staticmethod
    def forward(ctx: Any, call: _Call, *tensors: Tensor) -> Any:
        call.compute()
        operator, schema = call.operator, call.operator._schema
        args, kwargs = schema.spread(call.values, keeps_defaults=True)
        results = call.result if len(schema.returns) > 1 else (call.result,)
        ctx._operator, ctx._fewest = operator, len(schema.spread(call.values)[0])
        ctx._inputs, ctx._results = _places(args), _places(results)
        ctx.needs_input_grad = refilled(args, iter(ctx.needs_input_grad[1:]), lambda x: False)
        if setup := operator._rules.get("backward", (None, None))[1]:
            keywords = {"keyword_only_inputs": kwargs} if kwargs else {}
            setup(ctx=ctx, inputs=args, output=call.result, **keywords)
        return tuple(tensors_in(call.result))

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        name = ctx._operator._name
        if "backward" not in ctx._operator._rules:
            raise RuntimeError(
                f"Trying to backward through {ctx._operator} but no autograd formula was "
                "registered; add one with register_autograd()"
            )
        remaining = iter(grads)
        given = [_at_places(places, remaining) for places in ctx._results]
        found = ctx._operator._rules["backward"][0](ctx, *given)
        found = found if isinstance(found, tuple) else (found,)
        if len(found) < ctx._fewest or any(x is not None for x in found[len(ctx._inputs) :]):
            raise RuntimeError(
                f"the backward of {name} returned {len(found)} gradients for "
                f"{len(ctx._inputs)} inputs"
            )
        gradients: list[Any] = [None]
        for index, (places, value) in enumerate(zip(ctx._inputs, found)):
            if not isinstance(places, list):
                places, value = [places], [value]
            value = [None] * len(places) if value is None else value
            if (
                not isinstance(value, (tuple, list))
                or len(value) != len(places)
                or any(x is not None and not place for x, place in zip(value, places))
            ):
                raise RuntimeError(f"the backward of {name} has a wrong gradient for input {index}")
            gradients += [x for x, place in zip(value, places) if place]
        return tuple(gradients)


def _places(values: Sequence[Any]) -> list[Any]:
    """Which of them are tensors, also within lists. The node must not keep the tensors alive."""
    return [_places(x) if isinstance(x, list) else isinstance(x, Tensor) for x in values]


def _at_places(places: Any, items: Iterator[Any]) -> Any:
    if isinstance(places, list):
        return [_at_places(place, items) for place in places]
    return next(items) if places else None
