"""export(), and the model that it returns."""

from __future__ import annotations

import contextlib
import importlib
import os
from collections.abc import Sequence
from typing import Any

from .._base.checks import warn
from .._base.dtypes import uint8
from .._base.release import __version__
from .._base.trees import tree_leaves
from .._core import Tensor
from .._graph.capture import capture, named_leaves, wanted_dims
from .._graph.dims import Dim, free_dims
from .._graph.nodes import map_arg
from .._tensor.functions import tensor, zeros
from ..autograd.grad_mode import no_grad
from ..export._program import ExportedProgram
from ..nn.modules.module import Module
from ..serialization._destination import opened_for_writing
from . import OnnxExporterError, TrainingMode
from ._builder import CODES, RULES, Value, code_of
from ._translation import Translation

_OLDEST_OPSET, _DEFAULT_OPSET = 13, 23
_MOST_INLINE_BYTES = 2**31 - 2**26  # protobuf's limit, less room for the graph
_LEAST_EXTERNAL_BYTES, _ALIGNMENT = 1024, 4096
# Options that choose among PyTorch's exporters and their passes. One exporter serves them all.
_PASSES = "dynamo", "optimize", "do_constant_folding", "fallback"
_DEFAULTS = {"export_params": True, "keep_initializers_as_inputs": None, "operator_export_type": 0}


def _package(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"this needs {name}; run `pip install {name}`", name=name
        ) from error


def _bytes_of(value: Tensor) -> Any:
    return value.detach().cpu().resolve_neg().contiguous().view(-1).view(uint8).numpy()


class ONNXProgram:
    """An exported model. It can be saved, and called, which runs it in ONNX Runtime."""

    def __init__(self, model: Any, weights: dict[str, Tensor]) -> None:
        self._model, self._weights, self._session = model, weights, None

    def _with_weights(self, location: str = "", file: Any = None) -> Any:
        """The model, whose large weights go to `file` if there is one."""
        (model := _package("onnx").ModelProto()).CopyFrom(self._model)
        offset = 0
        for name, weight in self._weights.items():
            entry = model.graph.initializer.add(
                name=name, dims=weight.shape, data_type=CODES[weight.dtype]
            )
            if file is None or weight.nbytes < _LEAST_EXTERNAL_BYTES:
                entry.raw_data = _bytes_of(weight).tobytes()
                continue
            entry.data_location = entry.EXTERNAL
            for key, value in (
                ("location", location),
                ("offset", offset),
                ("length", weight.nbytes),
            ):
                entry.external_data.add(key=key, value=str(value))
            file.write(_bytes_of(weight))
            offset += weight.nbytes + file.write(bytes(-weight.nbytes % _ALIGNMENT))
        return model

    @property
    def model_proto(self) -> Any:
        """The model with its weights, as an onnx.ModelProto."""
        return self._with_weights()

    def save(self, destination: Any, *, external_data: bool | None = None) -> None:
        """With `external_data`, or above 2 GB, the weights go to the path with `.data` added."""
        is_large = sum(weight.nbytes for weight in self._weights.values()) > _MOST_INLINE_BYTES
        is_path = isinstance(destination, (str, os.PathLike))
        if is_large and not is_path:
            raise ValueError("save(): weights above 2 GB need a file of their own, so give a path")
        with contextlib.ExitStack() as stack:
            file, beside, path = stack.enter_context(opened_for_writing(destination)), None, ""
            if is_large or (external_data and is_path):
                beside = stack.enter_context(
                    opened_for_writing(path := f"{os.fspath(destination)}.data")
                )
            file.write(self._with_weights(os.path.basename(path), beside).SerializeToString())

    def __call__(self, *args: Any, **kwargs: Any) -> list[Tensor]:
        if self._session is None:
            session = _package("onnxruntime").InferenceSession
            self._session = session(
                self.model_proto.SerializeToString(), providers=["CPUExecutionProvider"]
            )
        arrays = [x.numpy(force=True) for x in tree_leaves((args, kwargs)) if isinstance(x, Tensor)]
        names = [each.name for each in self._model.graph.input]
        return list(map(tensor, self._session.run(None, dict(zip(names, arrays, strict=True)))))


def _axes(given: Any) -> dict[int, Any]:
    return given if isinstance(given, dict) else dict.fromkeys(given, Dim.DYNAMIC)


def _program(
    done: Translation, inputs: list[str], outputs: Sequence[str], axes: dict[str, Any]
) -> ONNXProgram:
    helper, g = _package("onnx").helper, done.g
    outputs = [*outputs, *(f"output_{n}" for n in range(len(outputs), len(done.outputs)))][
        : len(done.outputs)
    ]
    if len({*inputs, *outputs}) < len(inputs) + len(outputs):
        raise ValueError(f"export(): the names {inputs} and {outputs} must all differ")
    results = [
        x if isinstance(x, Value) else g.constant(x) for x in map_arg(done.outputs, done.value)
    ]
    renamed = {f"p:{node.target}": name for node, name in zip(done.inputs, inputs)}
    for result, name in zip(results, outputs):
        if result.name in renamed or result.name in g.tensors:
            g.nodes.append(("Identity", [result.name], [f"o:{name}"], {}))
        renamed[
            f"o:{name}" if result.name in renamed or result.name in g.tensors else result.name
        ] = name
    used, kept = {key for key, name in renamed.items() if name in outputs}, []
    for row in reversed(g.nodes):
        if not used.isdisjoint(row[2]):
            used.update(row[1])
            kept.append(row)
    taken = {*inputs, *outputs}
    renamed |= {name: name[2:] for name in g.tensors if name[:2] == "g:" and name[2:] not in taken}
    nodes = [
        helper.make_node(
            kind,
            [renamed.get(x, x) for x in ins],
            [renamed.get(x, x) for x in outs],
            outs[0],
            **attributes,
        )
        for kind, ins, outs, attributes in reversed(kept)
    ]

    labels: dict[Any, str] = {}  # by token, so that an output's dim is named after an input's

    def declared(name: str, node: Any, value: Value) -> Any:
        sizes, named = list(value.sizes or ()), _axes(axes.get(name, ()))
        named = named | getattr(node, "meta", {}).get("free_dims", {})
        for axis, token in enumerate(g.shapes.get(value.name, ())):
            dim = named.get(axis, named.get(axis - len(sizes)))
            if type(token) is not int and (sizes[axis] is None or dim is not None):
                label = getattr(dim, "__name__", dim) or "<"
                sizes[axis] = labels.get(token, f"{name}_{axis}") if label[0] == "<" else label
                labels.setdefault(token, sizes[axis])
            elif type(token) is int:
                sizes[axis] = token
        return helper.make_tensor_value_info(name, code_of(value.dtype), sizes)

    given = [
        Value(f"p:{x.target}", x.meta["tensor_meta"].dtype, x.meta["sizes"]) for x in done.inputs
    ]
    ends = (
        list(map(declared, inputs, done.inputs, given)),
        list(map(declared, outputs, done.outputs, results)),
    )
    graph = helper.make_graph(nodes, "main_graph", *ends)
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", g.opset)])
    model.producer_name, model.producer_version = "rushlight", __version__
    weights = {renamed.get(name, name): x for name, x in g.tensors.items() if name in used}
    for weight in weights.values():
        code_of(weight.dtype)
    return ONNXProgram(model, weights)


def export(
    model: Any,
    args: Any = (),
    f: Any = None,
    *,
    kwargs: dict[str, Any] | None = None,
    verbose: bool | None = None,
    input_names: Sequence[str] | None = None,
    output_names: Sequence[str] | None = None,
    opset_version: int | None = None,
    dynamic_axes: dict[str, Any] | None = None,
    dynamic_shapes: Any = None,
    external_data: bool | None = None,
    training: TrainingMode | None = None,
    **options: Any,
) -> ONNXProgram:
    """Run `model` on an example, and write its operators to `f`, a path or a file.

    Sizes are fixed, except by `dynamic_axes`, which goes by the inputs' and outputs' names, or by
    `dynamic_shapes`, as in torch.export. As in PyTorch, a model keeps its mode unless `training`
    is given or `dynamo` is False.
    """
    _package("onnx")
    for name, value in options.items():
        if name not in _PASSES and (value or None) != (_DEFAULTS.get(name) or None):
            raise NotImplementedError(f"export(): {name}={value!r} is not implemented")
    if (opset := opset_version or _DEFAULT_OPSET) < _OLDEST_OPSET:
        warn(f"export(): opset_version={opset} is too old, so the file has {_OLDEST_OPSET}")
    args = tuple(args) if isinstance(args, (tuple, list)) else (args,)
    if kwargs is None and args and isinstance(args[-1], dict):
        args, kwargs = args[:-1], args[-1]
    kwargs, axes = dict(kwargs or {}), dynamic_axes or {}
    if isinstance(model, ExportedProgram):
        model, args, kwargs, dynamic_shapes = _example_for(model, args, kwargs, dynamic_shapes)
    leaves = named_leaves(model, args, kwargs)
    places = [place for place, (_, leaf) in enumerate(leaves) if isinstance(leaf, Tensor)]
    names = [*(input_names or ()), *(leaves[p][0] for p in places[len(input_names or ()) :])][
        : len(places)
    ]
    free = wanted_dims(model, args, kwargs, dynamic_shapes)
    for name in axes.keys() - {*names, *(output_names or ())}:
        warn(f"export(): 'dynamic_axes' names {name!r}, which is no input or output")
    for place, name in zip(places, names * (dynamic_shapes is None)):
        (free[place],) = free_dims(leaves[place][1], _axes(axes.get(name, ())), repr(name))
        for axis, dim in free[place].items():  # here a name only labels a dim
            free[place][axis] = dim._changed(root=Dim.DYNAMIC.root)
    if training is None and options.get("dynamo") is False:
        training = TrainingMode.EVAL
    modes = {each: each.training for each in model.modules()} if isinstance(model, Module) else {}
    try:
        for each in modes if training in (TrainingMode.EVAL, TrainingMode.TRAINING) else ():
            each.training = training == TrainingMode.TRAINING
        with no_grad():
            captured = capture("onnx", model, model, args, kwargs, free, RULES)
    except (NotImplementedError, RuntimeError) as error:
        raise OnnxExporterError(f"export(): {error}") from error
    finally:
        for each, mode in modes.items():
            each.training = mode
    done = Translation(captured, max(opset, _OLDEST_OPSET))
    program = _program(done, names, output_names or (), axes)
    if verbose:
        print(captured.graph)
    if f is not None:
        program.save(f, external_data=external_data)
    return program


def _example_for(program: ExportedProgram, args: Any, kwargs: Any, shapes: Any) -> tuple[Any, ...]:
    """A program remembers its inputs' shapes, so zeros serve if no example is given."""
    captured, inputs = program._captured, iter(program.graph.find_nodes(op="placeholder"))
    nodes = [
        None if place in captured.fixed else next(inputs)
        for place in range(captured.inputs.num_leaves)
    ]
    if not args and not kwargs:
        leaves = [
            zeros(n.meta["tensor_meta"].shape, dtype=n.meta["tensor_meta"].dtype)
            if n
            else captured.fixed[i]
            for i, n in enumerate(nodes)
        ]
        args, kwargs = captured.inputs.unflatten(leaves)
    if shapes is None:
        by_place, by_name = captured.inputs.unflatten(n and n.meta["free_dims"] for n in nodes)
        shapes = [*by_place, *by_name.values()]
    return program.module(), args, kwargs, shapes
