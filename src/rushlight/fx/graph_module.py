"""A module whose forward() is generated from a graph."""

from __future__ import annotations

from typing import Any, Self

from .._core import Tensor
from .._graph.code import PythonCode, compiled
from .._graph.graph import Graph, attribute_at
from ..nn.modules.module import Module
from ..nn.parameter import Parameter

_USER_PRESERVED_ATTRIBUTES_KEY = "_user_preserved_attributes"


def _holder_for(root: Module, path: list[str]) -> Module:
    """The module at a path, with empty ones added on the way."""
    for step in path:
        if root._modules.get(step) is None:
            root.add_module(step, Module())
        root = root._modules[step]
    return root


def _assign_attr(value: Any, to_module: Module, target: str, persistent: bool = True) -> None:
    *path, name = target.split(".")
    holder = _holder_for(to_module, path)
    if getattr(holder, name, ...) is value:
        return
    if isinstance(value, Tensor) and not isinstance(value, Parameter):
        holder.register_buffer(name, value, persistent)
    else:
        setattr(holder, name, value)


def _copy_attr(from_module: Module, to_module: Module, target: str) -> None:
    path, _, name = target.rpartition(".")
    source = attribute_at(from_module, path) if path else from_module
    is_stored = name not in getattr(source, "_non_persistent_buffers_set", ())
    _assign_attr(getattr(source, name), to_module, target, is_stored)


class _CodeOnlyModule(Module):
    """Holds another module's attributes."""

    def __init__(self, body: dict[str, Any]) -> None:
        super().__init__()
        self.__dict__ = body


def blank_graph_module(kind: type[GraphModule], name: str) -> GraphModule:
    """What a pickle fills in."""
    made = kind.__new__(kind)
    type(made).__name__ = name
    return made


class GraphModule(Module):
    """Takes from `root`, a module or a dict by dotted path, the attributes that `graph` names."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        """Each instance has a class of its own, which holds its forward()."""
        kind: Any = vars(cls).get("_shared_class", cls)
        own = type(kind.__name__, (kind,), {"_shared_class": kind, "__module__": kind.__module__})
        return object.__new__(own)

    def __init__(self, root: Any, graph: Graph, class_name: str = "GraphModule") -> None:
        super().__init__()
        if not isinstance(root, (Module, dict)):
            raise RuntimeError(
                f"GraphModule(): 'root' must be a module or a dict, not {root!r:.60}"
            )
        type(self).__name__ = class_name
        self.training = getattr(root, "training", True)
        targets = [node.target for node in graph.nodes if node.op in ("get_attr", "call_module")]
        for target in targets if isinstance(root, Module) else sorted(targets, key=_depth):
            if isinstance(root, Module):
                _copy_attr(root, self, target)
            elif target in root:
                _assign_attr(root[target], self, target)
            else:
                raise RuntimeError(f"GraphModule(): the graph names {target!r}, which 'root' lacks")
        self.meta: dict[str, Any] = {}
        self.graph = graph

    @property
    def graph(self) -> Graph:
        """Call recompile() after editing it."""
        return self._graph

    @graph.setter
    def graph(self, graph: Graph) -> None:
        self._graph, graph.owning_module = graph, self
        self.recompile()

    @property
    def code(self) -> str:
        """The source of forward()."""
        return self._code

    def recompile(self) -> PythonCode:
        """Generate forward() anew from the graph."""
        code = self._graph.python_code()
        self._code = f"\n\n\n{code.src}    "
        type(self).forward = compiled(code)  # type: ignore[method-assign]
        return code

    def add_submodule(self, target: str, m: Module) -> bool:
        """Put a module at a dotted path. False if something that is no module is in the way."""
        *path, name = target.split(".")
        try:
            _holder_for(self, path).add_module(name, m)
        except KeyError:
            return False
        return True

    def delete_submodule(self, target: str) -> bool:
        """Remove the module at a dotted path. False if there is none."""
        path, _, name = target.rpartition(".")
        try:
            return self.get_submodule(path)._modules.pop(name, None) is not None
        except AttributeError:
            return False

    def delete_all_unused_submodules(self) -> None:
        """Remove the modules that the graph neither calls nor reads from."""
        used = [f"{n.target}." for n in self.graph.nodes if n.op in ("get_attr", "call_module")]
        for path in [f"{path}." for path, _ in self.named_modules(remove_duplicate=False) if path]:
            if not any(each.startswith(path) or path.startswith(each) for each in used):
                self.delete_submodule(path[:-1])

    def print_readable(self, print_output: bool = True) -> str:
        """The module as the source of a class."""
        body = "".join(f"    {line}\n" for line in self._code.strip().splitlines())
        text = f"class {type(self).__name__}(torch.nn.Module):\n{body}"
        if print_output:
            print(text)
        return text

    def __str__(self) -> str:
        return f"{self!r}\n{self._code}"

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        kind = vars(type(self))["_shared_class"]
        return blank_graph_module, (kind, type(self).__name__), self.__getstate__()

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self.graph = self._graph


def _depth(target: str) -> int:
    return target.count(".")
