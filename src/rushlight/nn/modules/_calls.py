"""Calling a module: its hooks, and the note that says where an error arose."""

from __future__ import annotations

from _thread import _local as local
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from ... import _core
from ..._base import late
from ..._base.checks import warn
from ..._core import Tensor
from ...autograd._hooks import RemovableHandle
from ...autograd.function import Function

Hook = Callable[..., Any]
Table = OrderedDict[int, Any]


def add_hook(
    table: Table, hook: Hook, prepend: bool = False, *marks: tuple[Table, bool]
) -> RemovableHandle:
    """`marks` are tables of the hooks that have some option, each with whether this one has."""
    handle = RemovableHandle(table, hook, extra_dict=[marked for marked, _ in marks])
    table.move_to_end(handle.id, last=not prepend)
    for marked, is_set in marks:
        if is_set:
            marked[handle.id] = True
    return handle


class RecomputingHook:
    """A forward pre-hook that sets the module's tensor `name`."""

    name: str


class Calls:
    """The part of Module that runs forward()."""

    _forward_pre_hooks: Table
    _forward_pre_hooks_with_kwargs: Table
    _forward_hooks: Table
    _forward_hooks_with_kwargs: Table
    _forward_hooks_always_called: Table
    _backward_pre_hooks: Table
    _backward_hooks: Table
    _is_full_backward_hook: bool | None
    _compiled_call_impl: Any = None

    def forward(self, *input: Any, **kwargs: Any) -> Any:
        """The computation. Call the module itself, so that its hooks run too."""
        raise NotImplementedError(
            f'Module [{type(self).__name__}] is missing the required "forward" function'
        )

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return (self._compiled_call_impl or Calls._call_impl)(self, *args, **kwargs)

    def _call_impl(self, /, *args: Any, **kwargs: Any) -> Any:
        try:
            if (
                self._forward_hooks
                or self._forward_pre_hooks
                or self._backward_hooks
                or self._backward_pre_hooks
                or common_ids
            ):
                return _call_with_hooks(self, args, kwargs)
            return self.forward(*args, **kwargs)
        except Exception as error:
            note_place(error, self, args, kwargs)
            raise

    def compile(self, *args: Any, **kwargs: Any) -> None:
        """torch.compile() in place, which leaves the keys of state_dict() alone."""
        self._compiled_call_impl = late.compile(Calls._call_impl, *args, **kwargs)

    def register_forward_pre_hook(
        self, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """Call hook(module, args), or with the keywords too, first. It may return replacements."""
        return add_hook(
            self._forward_pre_hooks,
            hook,
            prepend,
            (self._forward_pre_hooks_with_kwargs, with_kwargs),
        )

    def register_forward_hook(
        self,
        hook: Hook,
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> RemovableHandle:
        """Call hook(module, args, output) last; with `always_call`, even after an exception.

        It may return another output. With `with_kwargs`, the keywords come before the output.
        """
        marks = (
            (self._forward_hooks_with_kwargs, with_kwargs),
            (self._forward_hooks_always_called, always_call),
        )
        return add_hook(self._forward_hooks, hook, prepend, *marks)

    def register_full_backward_pre_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call hook(module, grad_output) as backward enters the module. It may replace them."""
        return add_hook(self._backward_pre_hooks, hook, prepend)

    def register_full_backward_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Call hook(module, grad_input, grad_output) on the way out. It may return a grad_input."""
        return self._add_backward_hook(hook, prepend, True)

    def register_backward_hook(self, hook: Hook) -> RemovableHandle:
        """The older kind, which sees the gradients of only the module's last operator."""
        return self._add_backward_hook(hook, False, False)

    def _add_backward_hook(self, hook: Hook, prepend: bool, is_full: bool) -> RemovableHandle:
        if self._is_full_backward_hook is (not is_full):
            raise RuntimeError("a module cannot have both full backward hooks and the older kind")
        self._is_full_backward_hook = is_full
        return add_hook(self._backward_hooks, hook, prepend)


# The hooks of every module, which run before its own.
_common = Calls()
vars(_common).update(
    {name: OrderedDict() for name in Calls.__annotations__}, _is_full_backward_hook=True
)
common_ids: dict[int, bool] = {}
_handlers = local()


def _for_all(handle: RemovableHandle) -> RemovableHandle:
    common_ids[handle.id] = True
    handle.tables.append(common_ids)
    return handle


def register_module_forward_pre_hook(hook: Hook) -> RemovableHandle:
    """Module.register_forward_pre_hook(), for every module."""
    return _for_all(_common.register_forward_pre_hook(hook))


def register_module_forward_hook(
    hook: Hook, *, with_kwargs: bool = False, always_call: bool = False
) -> RemovableHandle:
    """Module.register_forward_hook(), for every module."""
    return _for_all(
        _common.register_forward_hook(hook, with_kwargs=with_kwargs, always_call=always_call)
    )


def register_module_full_backward_pre_hook(hook: Hook) -> RemovableHandle:
    """Module.register_full_backward_pre_hook(), for every module."""
    return _for_all(_common.register_full_backward_pre_hook(hook))


def register_module_full_backward_hook(hook: Hook) -> RemovableHandle:
    """Module.register_full_backward_hook(), for every module."""
    return _for_all(_common.register_full_backward_hook(hook))


def _table(module: Calls, name: str) -> dict[int, Any]:
    return {**getattr(_common, name), **getattr(module, name)}


@contextmanager
def intercepting(handler: Hook) -> Iterator[None]:
    """Give this thread's calls of modules to handler(module, forward, args, kwargs)."""
    outer, _handlers.current = getattr(_handlers, "current", None), handler
    common_ids[key := -id(handler)] = True  # no hook's id is negative
    try:
        yield
    finally:
        del common_ids[key]
        _handlers.current = outer


def _call_with_hooks(module: Calls, args: Any, kwargs: dict[str, Any]) -> Any:
    if (handler := getattr(_handlers, "current", None)) is None:
        return _run_hooked(module, args, kwargs)
    return handler(module, lambda *args, **kwargs: _run_hooked(module, args, kwargs), args, kwargs)


def _run_hooked(module: Calls, args: Any, kwargs: dict[str, Any]) -> Any:
    waiting, output = _table(module, "_forward_hooks"), None

    def run_next() -> Any:
        key = next(iter(waiting))
        takes_kwargs = key in _table(module, "_forward_hooks_with_kwargs")
        replacement = waiting.pop(key)(module, args, *[kwargs] * takes_kwargs, output)
        return output if replacement is None else replacement

    try:
        for key, hook in _table(module, "_forward_pre_hooks").items():
            if key in module._forward_pre_hooks_with_kwargs:
                args, kwargs = hook(module, args, kwargs) or (args, kwargs)
            elif (changed := hook(module, args)) is not None:
                args = changed if isinstance(changed, tuple) else (changed,)
        watch = _BackwardWatch(module)
        args = watch.around_inputs(args)
        output = module.forward(*args, **kwargs)
        waiting = _table(module, "_forward_hooks")
        while waiting:
            output = run_next()
    except Exception:
        waiting = {
            key: waiting[key]
            for key in _table(module, "_forward_hooks_always_called")
            if key in waiting
        }
        while waiting:
            try:
                output = run_next()
            except Exception as later:
                warn(f"a forward hook raised {later!r} while another exception was on its way")
        raise
    return watch.around_outputs(output)


class BackwardHookFunction(Function):
    """Passes tensors on, and shows their gradients to `observer`, which returns them.

    With `copies` they may be written in place, which would take this node out of a view's history.
    """

    @staticmethod
    def forward(ctx: Any, observer: Hook, copies: bool, *tensors: Tensor) -> Any:
        ctx.observer = observer
        ctx.set_materialize_grads(False)
        ctx.mark_non_differentiable(*[x for x in tensors if not x.requires_grad])
        return tuple(x.clone() if copies and x.requires_grad else x for x in tensors)

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        return None, None, *ctx.observer(grads)


def _observed(values: tuple[Any, ...], observer: Hook, copies: bool) -> tuple[Any, ...]:
    """`values` behind a node that shows `observer` their gradients, with None for what has none."""
    places = [index for index, value in enumerate(values) if isinstance(value, Tensor)]
    if not _core.grad_enabled() or not any(values[index].requires_grad for index in places):
        return values
    count = len(values)

    def observe(grads: tuple[Any, ...]) -> list[Any]:
        found = dict(zip(places, grads))
        changed = observer(tuple(map(found.get, range(count))))
        return [changed[index] for index in places]

    passed = dict(
        zip(
            places,
            BackwardHookFunction.apply(observe, copies, *[values[index] for index in places]),
        )
    )
    items = [passed.get(index, value) for index, value in enumerate(values)]
    return tuple(items) if type(values) is tuple else type(values)(*items)


class _BackwardWatch:
    """Runs the backward hooks of one call."""

    def __init__(self, module: Calls) -> None:
        self.module, self.before = module, list(_table(module, "_backward_pre_hooks").values())
        is_old = module._is_full_backward_hook is False
        self.on_last_node = list(module._backward_hooks.values()) if is_old else []
        self.after = list(
            (_common._backward_hooks if is_old else _table(module, "_backward_hooks")).values()
        )
        self.copies: list[tuple[Tensor, Tensor, int]] = []  # an input, its copy, that one's version
        self.grad_output: Any = None
        self.unreached_inputs: tuple[None, ...] | None = None

    def run(self, hooks: list[Hook], grads: tuple[Any, ...], *more: object) -> tuple[Any, ...]:
        for hook in hooks:
            if (changed := hook(self.module, grads, *more)) is not None:
                if len(changed) != len(grads):
                    raise RuntimeError(
                        f"a backward hook returned {len(changed)} gradients for {len(grads)}"
                    )
                grads = tuple(changed)
        return grads

    def leave(self, grad_input: tuple[Any, ...]) -> tuple[Any, ...]:
        grad_output, self.grad_output = self.grad_output, None
        return grad_input if grad_output is None else self.run(self.after, grad_input, grad_output)

    def enter(self, grad_output: tuple[Any, ...]) -> tuple[Any, ...]:
        grad_output = self.grad_output = self.run(self.before, grad_output)
        if self.unreached_inputs is not None:
            self.leave(self.unreached_inputs)
        return grad_output

    def around_inputs(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        writes = getattr(self.module, "inplace", False) is True
        observed = _observed(args, self.leave, writes) if self.after else args
        if writes:
            pairs = zip(args, observed)
            self.copies = [(x, y, y._version) for x, y in pairs if x is not y and y.requires_grad]
        self.unreached_inputs = (None,) * len(args) if observed is args else None
        return observed

    def around_outputs(self, output: Any) -> Any:
        while self.copies:  # the caller's tensors take what the layer wrote
            given, copy, version = self.copies.pop()
            if copy._version != version:
                given.copy_(copy)
        first = output
        while self.on_last_node and not isinstance(first, Tensor):
            first = next(iter(first.values() if isinstance(first, dict) else first))
        for hook in self.on_last_node:
            if first.grad_fn:
                first.grad_fn.register_hook(partial(hook, self.module))
        if not self.before and not self.after:
            return output
        return (
            _observed(output, self.enter, True)
            if isinstance(output, tuple)
            else _observed((output,), self.enter, True)[0]
        )


def note_place(error: Exception, module: Any, args: Any, kwargs: dict[str, Any] | None) -> None:
    """Each module that the error leaves lengthens the path in its note."""
    notes = vars(error).setdefault("__notes__", [])
    if "_place" not in vars(error):
        values = [*args, *(kwargs or {}).values()]
        shapes = ", ".join(f"{x.dtype}{list(x.shape)}" for x in values if isinstance(x, Tensor))
        vars(error)["_place"] = (
            len(notes),
            id(module),
            f"({type(module).__name__}), called on {shapes or 'no tensor'}",
        )
        notes.append("")
    position, innermost, description = vars(error)["_place"]
    for path, part in module.named_modules():
        if id(part) == innermost and position < len(notes):
            notes[position] = f"in {type(module).__name__}{'.' * bool(path)}{path} {description}"
