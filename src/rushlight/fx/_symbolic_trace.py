"""Running a module on proxies, to find its graph."""

from __future__ import annotations

import builtins
import contextlib
import functools
import inspect
import math
import sys
import threading
from collections.abc import Callable, Iterator
from types import ModuleType
from typing import Any

from .._core import Tensor
from .._graph.graph import Graph
from .._graph.nodes import has_side_effect
from ..nn.modules._calls import intercepting
from ..nn.modules.container import Sequential
from ..nn.modules.module import Module
from ..nn.parameter import Parameter
from .graph_module import GraphModule
from .proxy import TracerBase, proxies_in

# By the identity of some globals and a name in them: those globals.
_WRAPPED: dict[tuple[int, str], dict[str, Any]] = {}
# A trace replaces names in modules for a while, so traces take turns.
_TURN = threading.RLock()
_state = threading.local()


def wrap(fn_or_name: Any) -> Any:
    """At a module's top level: record calls of this function there, and do not look into them."""
    caller = sys._getframe(1)
    if not callable(fn_or_name) and not isinstance(fn_or_name, str):
        raise RuntimeError(f"wrap(): expected a function or its name, not {fn_or_name!r:.60}")
    if caller.f_code.co_name != "<module>":
        raise NotImplementedError("wrap() must be called at the top level of a module")
    name = fn_or_name if isinstance(fn_or_name, str) else fn_or_name.__name__
    _WRAPPED[id(caller.f_globals), name] = caller.f_globals
    return fn_or_name


def is_fx_tracing() -> bool:
    """Whether this thread is tracing symbolically."""
    return getattr(_state, "depth", 0) > 0


is_fx_symbolic_tracing = is_fx_tracing


@has_side_effect
def check_argument(name: str, given: Any, fixed: Any) -> None:
    if given != fixed:
        raise AssertionError(f"{name} was traced as {fixed!r}, but is now {given!r}")


def _recorded(function: Any) -> Any:
    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if proxies := proxies_in((args, kwargs)):
            return proxies[0].tracer.create_proxy("call_function", function, args, kwargs)
        return function(*args, **kwargs)

    return call


@contextlib.contextmanager
def _replaced(table: dict[str, Any], name: str, value: Any) -> Iterator[None]:
    before, table[name] = table.get(name, ...), value
    try:
        yield
    finally:
        table.pop(name) if before is ... else table.update({name: before})


class _Watched(dict[str, Any]):
    """A module's parameters or buffers, which the tracing thread reads through its tracer."""

    def __init__(self, table: dict[str, Any], tracer: Tracer) -> None:
        super().__init__(table)
        self.tracer, self.thread = tracer, threading.get_ident()

    def __getitem__(self, name: str) -> Any:
        value = super().__getitem__(name)
        is_traced = threading.get_ident() == self.thread and is_fx_tracing()
        return self.tracer.getattr(name, value, self.tracer._proxies) if is_traced else value


class Tracer(TracerBase):
    """Override its methods to choose what is recorded. The functions of `autowrap_modules`, and
    `autowrap_functions`, are recorded as those under wrap() are."""

    proxy_buffer_attributes = False

    def __init__(
        self,
        autowrap_modules: tuple[ModuleType, ...] = (math,),
        autowrap_functions: tuple[Callable[..., Any], ...] = (),
        param_shapes_constant: bool = False,
    ) -> None:
        if param_shapes_constant:
            raise NotImplementedError("Tracer(): param_shapes_constant=True is not implemented")
        self._autowrap_globals = [vars(module) for module in autowrap_modules]
        public = [x for table in self._autowrap_globals for k, x in table.items() if k[0] != "_"]
        self._autowrap_ids = {id(x) for x in (*public, *autowrap_functions) if callable(x)}

    def is_leaf_module(self, m: Module, module_qualified_name: str) -> bool:
        """Whether a call of `m` is one node. By default it is for the layers of nn."""
        root, _, rest = type(m).__module__.partition(".")
        is_ours = root in ("rushlight", "torch") and f"{rest}.".startswith(("nn.", "ao."))
        return is_ours and not isinstance(m, Sequential)

    def path_of_module(self, mod: Module) -> str:
        if id(mod) not in self._paths:
            raise NameError(f"a {type(mod).__name__} is called, but is not a submodule of the root")
        return self._paths[id(mod)]

    def call_module(self, m: Module, forward: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        if self.is_leaf_module(m, path := self.path_of_module(m)):
            return self.create_proxy("call_module", path, args, kwargs)
        return forward(*args, **kwargs)

    def getattr(self, attr: str, attr_val: Any, parameter_proxy_cache: dict[str, Any]) -> Any:
        """What the traced code gets for a parameter or a buffer."""
        is_proxied = isinstance(attr_val, Parameter) or self.proxy_buffer_attributes
        if not is_proxied or (path := self._paths.get(id(attr_val))) is None:
            return attr_val
        if path not in parameter_proxy_cache:
            parameter_proxy_cache[path] = self.create_proxy("get_attr", path, (), {})
        return parameter_proxy_cache[path]

    def create_arg(self, a: Any) -> Any:
        if not isinstance(a, (Tensor, Module)):
            return super().create_arg(a)
        if id(a) not in self._paths:
            if isinstance(a, (Parameter, Module)):
                raise NameError(f"a {type(a).__name__} is used, but is not part of the root")
            names = (f"_tensor_constant{number}" for number in range(sys.maxsize))
            name = self._paths[id(a)] = next(x for x in names if not hasattr(self.root, x))
            setattr(self.root, name, a)
        return self.create_node("get_attr", self._paths[id(a)], (), {})

    def _index(self, root: Module) -> None:
        self.root, self._paths, self._proxies = root, dict[int, str](), dict[str, Any]()
        for path, part in (*root.named_modules(), *root.named_parameters(), *root.named_buffers()):
            self._paths[id(part)] = path
        for path, module in root.named_modules():
            for name, value in vars(module).items():
                if isinstance(value, Tensor):
                    self._paths.setdefault(id(value), f"{path}.{name}".lstrip("."))

    def _inputs(self, function: Any, fixed: dict[str, Any]) -> tuple[list[Any], dict[str, Any]]:
        parameters = inspect.signature(function).parameters
        for name in fixed.keys() - parameters.keys():
            raise RuntimeError(f"trace(): 'concrete_args' names {name!r}, which is no parameter")
        args, kwargs = [], {}
        for name, each in parameters.items():
            stars = {"VAR_POSITIONAL": "*", "VAR_KEYWORD": "**"}.get(each.kind.name, "")
            if stars == "*":
                raise NotImplementedError(f"trace(): the parameter *{name} has no known length")
            default = () if each.default is each.empty else (each.default,)
            value = self.create_proxy("placeholder", stars + name, default, {})
            if stars:  # the code sees no more keywords, so a later call may bring none
                self.create_proxy("call_function", check_argument, (name, value, {}), {})
                continue
            if name in fixed and isinstance(fixed[name], (int, float, str, type(None))):
                self.create_proxy("call_function", check_argument, (name, value, fixed[name]), {})
            if each.kind == each.KEYWORD_ONLY:
                kwargs[name] = fixed.get(name, value)
            else:
                args.append(fixed.get(name, value))
        return args, kwargs

    def _watch(self, undo: contextlib.ExitStack, function: Any) -> None:
        """Put the replacements in place that let the tracer see attributes and functions."""
        modules = list(self.root.modules())
        for module in modules:
            for name in ("_parameters", "_buffers"):
                if type(table := vars(module)[name]) is dict:
                    undo.enter_context(_replaced(vars(module), name, _Watched(table, self)))
        wanted = dict(_WRAPPED)
        scopes = [getattr(f, "__globals__", {}) for f in (function, *(m.forward for m in modules))]
        for table in {id(table): table for table in scopes + self._autowrap_globals}.values():
            names = [name for name, x in table.items() if id(x) in self._autowrap_ids]
            wanted |= {(id(table), name): table for name in names}
        for (_, name), table in wanted.items():
            if callable(original := table.get(name, getattr(builtins, name, None))):
                undo.enter_context(_replaced(table, name, _recorded(original)))

    def trace(self, root: Any, concrete_args: dict[str, Any] | None = None) -> Graph:
        """The graph of a module or a function. `concrete_args` fixes some arguments, by name."""
        self._index(root if isinstance(root, Module) else Module())
        function = root.forward if isinstance(root, Module) else root
        self.graph = Graph(tracer_cls=type(self))
        args, kwargs = self._inputs(function, concrete_args or {})
        with _TURN, contextlib.ExitStack() as undo, intercepting(self.call_module):
            undo.enter_context(_replaced(vars(_state), "depth", 1))
            self._watch(undo, function)
            result = self.create_arg(function(*args, **kwargs))
        self.create_node("output", "output", (result,), {})
        return self.graph


def symbolic_trace(root: Any, concrete_args: dict[str, Any] | None = None) -> GraphModule:
    """A module that does what `root` does, by code generated from its graph."""
    graph = (tracer := Tracer()).trace(root, concrete_args)
    name = (
        type(root).__name__ if isinstance(root, Module) else getattr(root, "__name__", "function")
    )
    return GraphModule(tracer.root, graph, name)
