"""Fused formulas, from the lines that csrc/dispatch/fusion_on_gpu.cpp writes."""

from __future__ import annotations

from typing import Any, NamedTuple

from .._base import dtypes
from .._dispatch.annotations import DType
from .._formulas.flags import Arithmetic
from ._types import type_of, working_type

_EXPRESSIONS = {
    Arithmetic.ADD: "{0} + {1}",
    Arithmetic.SUBTRACT: "{0} - {1}",
    Arithmetic.MULTIPLY: "{0} * {1}",
    Arithmetic.DIVIDE: "{0} / {1}",
    Arithmetic.LARGER: "{0} > {1} || {0} != {0} ? {0} : {1}",
    Arithmetic.SMALLER: "{0} < {1} || {0} != {0} ? {0} : {1}",
    Arithmetic.SQUARE: "{0} * {0}",
    Arithmetic.NEGATE: "-{0}",
    Arithmetic.MAGNITUDE: "abs({0})",
    Arithmetic.ROOT: "sqrt({0})",
    Arithmetic.ROUND_TO_BFLOAT16: "convert<float>(convert<BFloat16>({0}))",
}
PREFIX = "fused:"


class _Node(NamedTuple):
    name: str
    dtype: DType
    action: str
    inputs: list[str]


def _nodes(program: str) -> list[_Node]:
    return [
        _Node(f"v{number}", dtypes.BY_NAME[dtype], action, [f"v{i}" for i in inputs])
        for number, dtype, action, *inputs in map(
            str.split, program.removeprefix(PREFIX).splitlines()
        )
    ]


def output_count(program: str) -> int:
    return program.count("=store")


def _call(node: _Node, formula: Any, dtype_of: dict[str, DType]) -> str:
    is_value = [kind != "mask" for kind in formula.parameters.values()]
    kind = working_type(dtype_of[node.inputs[is_value.index(True)]])
    given = [
        f"convert<{kind}>({x})" if converts else x for x, converts in zip(node.inputs, is_value)
    ]
    return f"{formula.identifier}_kernel::apply<{kind}>({', '.join(given)})"


def definition(program: str, library: Any) -> str:
    """The class `Formula`. Each value has the type in which its tensor would be stored."""
    from .._formulas.translator import definitions

    nodes = _nodes(program)
    dtype_of = {node.name: node.dtype for node in nodes}
    used = {
        x.action: library.translated(library.formulas[x.action])
        for x in nodes
        if x.action[0] not in "=#"
    }
    parameters, lines, stored = [], [], []
    for node in nodes:
        declared = f"{type_of(node.dtype)} {node.name}"
        if node.action == "=input":
            parameters.append(declared)
        elif node.action == "=store":
            stored.append(node.inputs[0])
        elif node.action[0] == "#":
            lines.append(f"{declared} = {_EXPRESSIONS[int(node.action[1:])].format(*node.inputs)};")
        else:
            value = (
                node.inputs[0]
                if node.action == "=cast"
                else _call(node, used[node.action], dtype_of)
            )
            lines.append(f"{declared} = convert<{type_of(node.dtype)}>({value});")
    head = f"template <class V> RL_INLINE static auto apply({', '.join(parameters)}) {{"
    body = "\n".join([head, *lines, f"return several({', '.join(stored)}); }}"])
    return f"{definitions([*used.values()])}struct Formula {{\n{body}\n}};"
