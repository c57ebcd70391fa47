"""An archive's pickles, in the few instructions that PyTorch's C++ reads and writes."""

from __future__ import annotations

import pickle
from typing import Any, ClassVar, NamedTuple

from .._base.devices import device
from .._core import Tensor
from ..serialization._pickling import Stored
from ..serialization._unpickling import Restricted
from ..storage import CLASSES
from ._objects import RecursiveScriptModule, ScriptClass, ScriptObject, assign, attribute_of
from ._program import Program

_LISTS = ("build_intlist", "build_doublelist", "build_boollist", "build_tensorlist")


class _Shell:
    """An instance as the pickle gives it. Each of the archive's classes has a subclass."""

    script_class: ScriptClass
    state: Any = None

    def __init__(self, value: Any) -> None:  # of an Enum's member
        self.state = value

    def __setstate__(self, state: Any) -> None:
        self.state = state


def _untagged(value: Any, tag: str = "") -> Any:
    return value


class Unpickler(Restricted):
    def __init__(self, program: Program, file: Any) -> None:
        super().__init__(file, encoding="utf-8")
        self.program = program
        self.added = {
            ("torch.jit._pickle", name): _untagged for name in (*_LISTS, "restore_type_tag")
        }

    def _reduce(self) -> None:
        """An Enum's member is its class, and a value that is in no tuple."""
        if isinstance(self.stack[-2], type) and self.is_added(self.stack[-2]):
            self.stack[-1] = (self.stack[-1],)
        super()._reduce()

    dispatch: ClassVar[dict[int, Any]] = Restricted.dispatch | {pickle.REDUCE[0]: _reduce}

    def is_added(self, value: object) -> bool:
        return value is _untagged or (isinstance(value, type) and issubclass(value, _Shell))

    def find_unknown(self, module: str, name: str) -> Any:
        found = self.program.definitions.get(f"{module}.{name}")
        if not isinstance(found, ScriptClass):
            raise NotImplementedError(f"the archive holds a {module}.{name}, which is not loaded")
        return self.added.setdefault(
            (module, name), type("Shell", (_Shell,), {"script_class": found})
        )


def revived(value: Any, program: Program, made: dict[int, Any]) -> Any:
    """An unpickled value, with modules and objects in place of their shells."""
    if id(value) in made or not isinstance(value, (_Shell, list, tuple, dict)):
        return made.get(id(value), value)
    result: Any
    if isinstance(value, dict):
        result = {key: revived(item, program, made) for key, item in value.items()}
    elif not isinstance(value, _Shell):
        items = [revived(item, program, made) for item in value]
        result = items if isinstance(value, list) else tuple(items)
    elif (kind := value.script_class).kind == "Enum":
        (result,) = [each for each in kind.constants.values() if each.value == value.state]
    else:
        state = revived(value.state, program, made)
        result = (
            RecursiveScriptModule(kind, program) if kind.kind == "Module" else ScriptObject(kind)
        )
        if "__setstate__" in kind.methods:
            kind.methods["__setstate__"](result, state)
        else:
            for name, item in state.items():
                # A tensor that two modules share becomes one parameter.
                assign(result, name, made.get(id(item), item) if isinstance(item, Tensor) else item)
                if name in getattr(result, "_parameters", ()):
                    made[id(item)] = result._parameters[name]
    return made.setdefault(id(value), result)


class Instance(NamedTuple):
    """What is written for a module or an object."""

    path: str
    state: Any
    types: dict[str, str]


class Pickler:
    """Python's own would use instructions that PyTorch lacks, and cannot name these classes."""

    def __init__(self, value: Any) -> None:
        self.parts, self.storages = [pickle.PROTO + b"\2"], dict[int, Stored]()
        self.memo: dict[int, tuple[bytes, Any]] = {}
        self.write(value)
        self.data = b"".join([*self.parts, pickle.STOP])

    def name(self, path: str) -> None:
        self.parts.append(pickle.GLOBAL + "{}\n{}\n".format(*path.rsplit(".", 1)).encode())

    def several(self, items: Any, end: bytes, kinds: Any = None) -> None:
        self.parts.append(pickle.MARK)
        for place, item in enumerate(items):
            self.write(item, kinds[place] if kinds else "")
        self.parts.append(end)

    def write(self, value: Any, kind: str = "") -> None:
        """`kind` is the value's type in TorchScript, which a list or a dict must carry."""
        if value is None or isinstance(value, (int, float, str)):
            body = pickle.dumps(value, 2)[2:-1]
            self.parts.append(body[:-2] if isinstance(value, str) else body)  # without its memo
        elif id(value) in self.memo:
            self.parts.append(pickle.LONG_BINGET + self.memo[id(value)][0])
        elif type(value) is tuple or (
            hasattr(type(value), "_fields") and type(value) is not Instance
        ):
            self.several(
                value, pickle.TUPLE, _parts_of(kind) if kind.startswith("Tuple[") else None
            )
        else:
            self.write_object(value, kind[9:-1] if kind.startswith("Optional[") else kind)
            self.memo[id(value)] = len(self.memo).to_bytes(4, "little"), value
            self.parts.append(pickle.LONG_BINPUT + self.memo[id(value)][0])

    def write_object(self, value: Any, kind: str) -> None:
        add = self.parts.append
        if isinstance(value, Tensor):
            self.write_tensor(value.detach().resolve_conj().resolve_neg(), value.requires_grad)
        elif isinstance(value, device):
            self.name("torch.device")
            self.several([str(value)], pickle.TUPLE + pickle.REDUCE)
        elif isinstance(value, (list, dict)):
            inner = _parts_of(kind) or [""]
            self.name("torch.jit._pickle.restore_type_tag")
            add(pickle.MARK + (pickle.EMPTY_LIST if isinstance(value, list) else pickle.EMPTY_DICT))
            items = (
                value if isinstance(value, list) else [x for pair in value.items() for x in pair]
            )
            self.several(
                items, pickle.APPENDS if items is value else pickle.SETITEMS, inner * len(items)
            )
            self.write(kind or "List[Any]")
            add(pickle.TUPLE + pickle.REDUCE)
        elif type(value) is ScriptObject and value._script_class.kind == "Enum":
            self.name(value._script_class.path)
            self.write(value.value)
            add(pickle.REDUCE)
        else:
            path, state, types = value if type(value) is Instance else _instance(value)
            self.name(path)
            add(pickle.EMPTY_TUPLE + pickle.NEWOBJ)
            if types:
                add(pickle.EMPTY_DICT)
                kinds = [x for name in state for x in ("", types[name])]
                self.several([x for pair in state.items() for x in pair], pickle.SETITEMS, kinds)
            else:
                self.write(state)
            add(pickle.BUILD)

    def write_tensor(self, tensor: Tensor, requires_grad: bool) -> None:
        storage, dtype = tensor.untyped_storage(), tensor.dtype
        stored = self.storages.setdefault(
            id(storage), Stored(str(len(self.storages)), storage, dtype, storage.nbytes())
        )
        if dtype not in CLASSES or stored.dtype is not dtype:
            raise NotImplementedError(f"an archive cannot hold this tensor of {dtype}")
        self.name("torch._utils._rebuild_tensor_v2")
        self.parts.append(pickle.MARK * 2)
        self.write("storage")
        self.name(f"torch.{CLASSES[dtype].__name__}")
        for each in (stored.key, str(tensor.device), stored.nbytes // dtype.itemsize):
            self.write(each)
        self.parts.append(pickle.TUPLE + pickle.BINPERSID)
        for part in (tensor.storage_offset(), tuple(tensor.shape), tensor.stride(), requires_grad):
            self.write(part)
        self.name("collections.OrderedDict")
        self.parts.append(pickle.EMPTY_TUPLE + pickle.REDUCE + pickle.TUPLE + pickle.REDUCE)


def _instance(value: Any) -> Instance:
    if type(value) not in (RecursiveScriptModule, ScriptObject):
        raise NotImplementedError(f"an archive cannot hold a {type(value).__name__}")
    kind = value._script_class
    if "__getstate__" in kind.methods:
        return Instance(kind.path, kind.methods["__getstate__"](value), {})
    return Instance(kind.path, {name: attribute_of(value, name) for name in kind.types}, kind.types)


def _parts_of(kind: str) -> list[str]:
    """The types between a type's brackets."""
    parts, depth = [""], 0
    for letter in kind.partition("[")[2][:-1].replace(" ", ""):
        depth += (letter == "[") - (letter == "]")
        parts[-1:] = [parts[-1], ""] if letter == "," and not depth else [parts[-1] + letter]
    return parts
