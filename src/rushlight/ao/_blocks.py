"""Matrices of few bits, laid out for csrc/cpu/simd/quantized.cpp, and products with them.

A row is cut into blocks of 32 weights, each with a bfloat16 scale, and 16 rows make a panel.

    codes    uint8 (panels, blocks, steps, 16 rows, 4 terms). With 8 bits there are 8 steps, and
             the bytes are signed. With 4 there are 4; a byte's high half is 16 terms on from its
             low half, and each is 8 more than its weight.
    scales   (panels, blocks, 16 rows)
    factors  (rows,) in float32, by which a whole row is multiplied as well

With 16 bits `codes` is the float16 matrix, and the others are empty. All are kept as integers, so
that casting a model leaves them alone.
"""

from __future__ import annotations

from typing import NamedTuple

from .._base.checks import check_category
from .._base.dtypes import bfloat16, float16, float32, int8, int16, int32, uint8
from .._core import launch
from .._dispatch.annotations import DType, Ints, Tensor
from .._dispatch.declare import primitive
from .._formulas.flags import FLOAT, INTERNAL
from .._tensor import functions as ops
from ..nn.functional import pad

BLOCK, PANEL = 32, 16
_CHUNK = 1 << 17  # weights that are quantized at a time, so that temporaries stay small


class Packed(NamedTuple):
    codes: Tensor
    scales: Tensor
    factors: Tensor


def _forms(rows: int, terms: int, bits: int) -> list[tuple[Ints, DType]]:
    panels, blocks = -(-rows // PANEL), -(-terms // BLOCK)
    shapes = [(panels, blocks, bits, PANEL, 4), (panels, blocks, PANEL), (rows,)]
    if bits == 16:
        return [((rows, terms), int16), ((0,), int16), ((0,), int32)]
    return [*zip(shapes, (uint8, int16, int32))]


def new_packed(rows: int, terms: int, bits: int, device: str = "cpu") -> Packed:
    """A matrix of zeros."""
    forms = _forms(rows, terms, bits)
    packed = Packed(*[ops.zeros(shape, dtype=dtype, device=device) for shape, dtype in forms])
    packed.factors.view(float32).fill_(1)
    return packed


def _in_blocks(matrix: Tensor) -> Tensor:
    """(panels, rows, blocks, terms), with zeros to fill the last of each."""
    rows, terms = matrix.shape
    whole = pad(matrix, (0, -terms % BLOCK, 0, -rows % PANEL))
    return whole.view(len(whole) // PANEL, PANEL, whole.size(1) // BLOCK, BLOCK)


def _store(packed: Packed, panel: int, codes: Tensor, scales: Tensor) -> None:
    steps = codes.unflatten(-1, (8, 4)).permute(0, 2, 3, 1, 4)
    if packed.codes.size(2) == 4:
        steps = (steps[:, :, :4] + 8) | (steps[:, :, 4:] + 8) << 4
    packed.codes[panel : panel + len(codes)].view(int8).copy_(steps)
    packed.scales[panel : panel + len(codes)].view(bfloat16).copy_(scales.squeeze(-1).mT)


def _scales_of(blocks: Tensor, bits: int) -> Tensor:
    highest, lowest = blocks.amax(-1, True), blocks.amin(-1, True)
    if bits == 8:  # a little larger, so that rounding the scale clamps no weight
        return ops.maximum(highest, -lowest) * ((1 + 2**-8) / 127)
    # Of the 16 codes, -8 has no partner, so it goes to the weight of the largest size.
    return ops.where(highest > -lowest, highest, lowest) / -8


def pack(matrix: Tensor, bits: int) -> Packed:
    """Raises ValueError for a weight that the bits cannot hold."""
    rows, terms = matrix.shape
    packed = new_packed(rows, terms, bits, "meta" if matrix.is_meta else "cpu")
    step, limit = max(_CHUNK // (terms or 1) // PANEL, 1) * PANEL, 2 ** (bits - 1)
    for row in range(0, 0 if matrix.is_meta or not terms else rows, step):
        part = matrix.detach()[row : row + step].to("cpu", float16 if bits == 16 else float32)
        if not (sizes := part.abs().amax()).isfinite():
            raise ValueError(f"a weight is {sizes.item()} in {part.dtype}")
        if bits == 16:
            packed.codes[row : row + step] = part.view(int16)
            continue
        blocks = _in_blocks(part)
        scales = _scales_of(blocks, bits).to(bfloat16).float()
        codes = (blocks / ops.where(scales == 0, 1, scales)).round_().clamp_(-limit, limit - 1)
        _store(packed, row // PANEL, codes.to(int8), scales)
    return packed


def pack_bytes(codes: Tensor, factors: Tensor) -> Packed:
    """Exactly `codes * factors`, for a matrix of int8 with a factor for each row."""
    packed, blocks = new_packed(len(codes), codes.size(1), 8), _in_blocks(codes)
    _store(packed, 0, blocks, ops.ones(*blocks.shape[:-1], 1))
    packed.factors.view(float32).copy_(factors)
    return packed


def rows_at(packed: Packed, rows: Tensor, terms: int) -> Tensor:
    """The float32 rows that a vector of int64 names."""
    if packed.codes.ndim == 2:
        return packed.codes.index_select(0, rows).view(float16).float()
    factors = packed.factors.view(float32).index_select(0, rows)  # which refuses a bad row
    panels, places = rows // PANEL, rows % PANEL
    codes = packed.codes[panels, :, :, places]
    if codes.size(2) == 4:
        codes = ops.cat((codes & 15, codes >> 4), 2) - 8
    scales = packed.scales.view(bfloat16)[panels, :, places].float() * factors.unsqueeze(1)
    return (codes.view(int8).flatten(2) * scales.unsqueeze(2)).flatten(1)[:, :terms].contiguous()


def _check_packed(packed: Packed, rows: int, terms: int, bits: int) -> None:
    for name, given, (shape, dtype) in zip(Packed._fields, packed, _forms(rows, terms, bits)):
        if (given.shape, given.dtype) != (shape, dtype) or not given.is_contiguous():
            raise RuntimeError(
                f"'{name}' must be a contiguous {dtype}{list(shape)}, not "
                f"{given.dtype}{list(given.shape)}"
            )


@primitive(INTERNAL)
def quantized_linear(
    input: Tensor,
    codes: Tensor,
    scales: Tensor,
    factors: Tensor,
    bias: Tensor,
    terms: int,
    bits: int,
) -> Tensor:
    """The result has the input's dtype."""
    check_category(input.dtype, FLOAT, RuntimeError)
    if devices := [x.device for x in (input, codes, scales, factors, bias) if x.is_cuda]:
        raise NotImplementedError(f"a quantized layer runs on the CPU, not on {devices[0]}")
    if input.shape[-1:] != (terms,):
        raise RuntimeError(f"expected {terms} features, but the shape is {list(input.shape)}")
    _check_packed(Packed(codes, scales, factors), bias.numel(), terms, bits)
    rows, bias = input.float().contiguous(), bias.float().contiguous().view(-1)
    result = rows.new_empty(*input.shape[:-1], len(bias))
    if result.numel() == 0 or terms == 0:
        return result.copy_(bias).to(input.dtype)
    sums, rows = result.view(-1, len(bias)), rows.view(-1, terms)
    if bits == 16:
        launch("matmul", sums, rows, codes.view(float16).t(), bias.expand(sums.shape))
    else:
        launch("quantized_product", sums, rows, codes, scales, factors, bias)
    return result.to(input.dtype)


@quantized_linear.derivative("input")
def _(grad: Tensor) -> Tensor:
    raise RuntimeError("a quantized layer has no gradient; train the model before quantizing it")
