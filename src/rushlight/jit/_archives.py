"""Reading and writing TorchScript's zip archives."""

from __future__ import annotations

import io
import pickle
import struct
import sys
import textwrap
import zipfile
from functools import partial
from typing import Any

from .._base.checks import name_error
from .._core import Tensor
from .._graph.names import is_identifier
from ..nn.modules.module import Module
from ..serialization._destination import opened_for_writing
from ..serialization._save import aligned_record
from ..serialization._streams import Sink, opened
from ..serialization._zip_format import ZipReader
from ._modules import Error
from ._objects import RecursiveScriptModule
from ._pickles import Instance, Pickler, Unpickler, revived
from ._program import Program
from ._source import method_source, quoted
from ._tracing import TracedModule

_MOST_SOURCE_BYTES, _MOST_PICKLE_BYTES, _MOST_LOADING_STEPS = 2**24, 2**28, 2**18
_NONSENSE = (
    ArithmeticError,
    AttributeError,
    LookupError,
    RecursionError,
    SyntaxError,
    TypeError,
    ValueError,
)


class _Reader(ZipReader):
    def read_contents(self) -> Any:
        if "constants.pkl" not in self.records:
            raise RuntimeError("this is a checkpoint and no TorchScript archive; use torch.load()")
        files = [name for name in self.records if name.startswith("code/") and name.endswith(".py")]
        for names, most in (
            (files, _MOST_SOURCE_BYTES),
            (["constants.pkl", "data.pkl"], _MOST_PICKLE_BYTES),
        ):
            if (size := sum(self.record(name).file_size for name in names)) > most:
                raise RuntimeError(
                    f"the archive has {size} bytes in {names[0]} and its like; the limit is {most}"
                )
        program = Program(
            {name.removeprefix("code/"): self.text(name) for name in files}, self.version
        )
        self.unpickler, program.steps_left = partial(Unpickler, program), _MOST_LOADING_STEPS
        program.constants += self._values("constants", program)
        module = self._values("data", program)
        program.steps_left = None
        if not isinstance(module, RecursiveScriptModule):
            raise RuntimeError(f"the archive holds a {type(module).__name__}, and no module")
        return module, {name[6:]: self.text(name) for name in self.wanted if name in self.records}

    def _values(self, name: str, program: Program) -> Any:
        self.storages, self.storage_folder = {}, name
        return revived(self.unpickle(io.BytesIO(self.text(f"{name}.pkl"))), program, {})

    wanted: list[str]


def load(f: Any, map_location: Any = None, _extra_files: dict[str, Any] | None = None) -> Any:
    """The module in an archive that either library wrote. Its code is interpreted, as TorchScript.

    `_extra_files` is filled in with the bytes of those that it names.
    """
    try:
        with opened(f) as source:
            reader = _Reader(source, Unpickler, map_location, False)
            reader.wanted = [f"extra/{name}" for name in _extra_files or ()]
            module, extra = reader.read()
    except FileNotFoundError as error:
        raise ValueError(f"load(): the file {error.filename!r} does not exist") from None
    except (*_NONSENSE, Error, pickle.UnpicklingError, struct.error) as error:
        raise RuntimeError(f"load(): the archive is corrupt: {error!r:.300}") from error
    except RuntimeError as error:
        raise name_error(error, "load") from None
    if _extra_files is not None:
        _extra_files.update(extra)
    return module


class _Classes:
    """Describes a traced module's tree. Only its root has methods."""

    def __init__(self) -> None:
        self.sources: list[str] = []
        self.instances: dict[int, Instance] = {}

    def describe(self, module: Module, constants: list[Tensor] | None = None) -> Instance:
        if id(module) in self.instances:
            return self.instances[id(module)]
        parameters, buffers = (
            {k: x for k, x in table.items() if x is not None}
            for table in (module._parameters, module._buffers)
        )
        children = {name: self.describe(x) for name, x in module._modules.items() if x is not None}
        types = dict.fromkeys([*parameters, *buffers], "Tensor") | {"training": "bool"}
        types |= {name: child.path for name, child in children.items()}
        name = module._get_name() if is_identifier(module._get_name()) else "Module"
        path = f"__torch__.___torch_mangle_{len(self.sources)}.{name}"
        lines = [
            f"__parameters__ = [{', '.join(map(quoted, parameters))}]",
            f"__buffers__ = [{', '.join(map(quoted, buffers))}]",
            "__annotations__ = []",
            *(f"__annotations__[{quoted(key)}] = {kind}" for key, kind in types.items()),
        ]
        if constants is not None:
            traces = module._traces.items()
            lines += [method_source(key, path, each.captured, constants) for key, each in traces]
        self.sources.append(
            f"class {name}(Module):\n" + textwrap.indent("\n".join(lines), "  ") + "\n"
        )
        state = parameters | buffers | {"training": module.training} | children
        return self.instances.setdefault(id(module), Instance(path, state, types))


def save(m: Any, f: Any, _extra_files: dict[str, Any] | None = None) -> None:
    """Write a traced or loaded module as an archive that PyTorch loads too."""
    constants: list[Any] = []
    version = 10
    if isinstance(m, TracedModule):
        root = (classes := _Classes()).describe(m, constants)
        texts = enumerate(classes.sources)
        sources = {f"__torch__/___torch_mangle_{n}.py": text.encode() for n, text in texts}
    elif isinstance(m, RecursiveScriptModule):
        root, program = m, m._archive  # type: ignore[assignment]
        sources, constants, version = program.sources, program.constants, program.version
    else:
        raise NotImplementedError(
            f"save(): a {type(m).__name__} runs as Python, even from jit.script(), so it has no "
            "TorchScript to write; save what jit.trace(model, example) gives"
        )
    records = {f"code/{name}": text for name, text in sources.items()}
    for name, text in (_extra_files or {}).items():
        records[f"extra/{name}"] = text.encode() if isinstance(text, str) else bytes(text)
    pickles = {"data": Pickler(root), "constants": Pickler(tuple(constants))}
    records |= {f"{name}.pkl": each.data for name, each in pickles.items()}
    records |= {"byteorder": sys.byteorder.encode(), "version": b"%d\n" % version}
    with opened_for_writing(f) as file, zipfile.ZipFile(Sink(file), "w") as archive:  # type: ignore[call-overload]
        for folder, each in pickles.items():
            for stored in each.storages.values():
                with aligned_record(
                    archive, f"archive/{folder}/{stored.key}", stored.nbytes
                ) as record:
                    stored.write_with(record.write)
        for name, text in records.items():
            archive.writestr(zipfile.ZipInfo(f"archive/{name}"), text)
