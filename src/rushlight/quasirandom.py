"""Sobol's sequence, whose points fill the unit cube more evenly than random ones."""

from __future__ import annotations

import os

from . import _core
from ._base.dtypes import dtype as DType
from ._base.dtypes import float64, int64
from ._base.generators import Generator
from ._core import Tensor
from ._tensor import functions as ops
from ._tensor.construction import tensor

_BITS = 30
# Joe and Kuo's direction numbers, a record for each dim after the first; see NOTICE. From its low
# end, a record holds the degree, the polynomial's inner bits, and each odd number's upper bits.
_TABLE, _RECORD_BYTES, _DEGREE_BITS = os.path.join(os.path.dirname(__file__), "_sobol.bin"), 22, 5


def _directions(record: bytes) -> list[int]:
    rest = int.from_bytes(record, "little")
    rest, degree = divmod(rest, 1 << _DEGREE_BITS)
    rest, inner = divmod(rest, 1 << degree - 1)
    numbers = []
    for place in range(degree):
        rest, upper = divmod(rest, 1 << place)
        numbers.append(2 * upper + 1)
    lags = [lag for lag in range(1, degree + 1) if (2 * inner + 1) >> (degree - lag) & 1]
    while len(numbers) < _BITS:
        number = numbers[-degree]
        for lag in lags:
            number ^= numbers[-lag] << lag
        numbers.append(number)
    return numbers


class SobolEngine:
    """Draws points of `dimension` coordinates. `scramble` randomises the sequence, by `seed`."""

    MAXBIT, MAXDIM = _BITS, 21201

    def __init__(self, dimension: int, scramble: bool = False, seed: int | None = None) -> None:
        if not 1 <= dimension <= self.MAXDIM:
            raise ValueError(f"SobolEngine(): dimension={dimension} is not in [1, {self.MAXDIM}]")
        self.dimension, self.scramble, self.seed = dimension, scramble, seed
        with open(_TABLE, "rb") as table:
            rows = [_directions(table.read(_RECORD_BYTES)) for _ in range(dimension - 1)]
        places = ops.arange(_BITS - 1, -1, -1, device="cpu")
        self.sobolstate = tensor([[1] * _BITS, *rows], device="cpu") << places
        self.shift = self.sobolstate.new_zeros(dimension)
        if scramble:
            self._scramble(places)
        self.num_generated = 0

    def _scramble(self, places: Tensor) -> None:
        """Shifts the points' bits, and mixes them by a random triangular matrix for each dim."""
        generator = None if self.seed is None else Generator().manual_seed(self.seed)

        def random_bits(*shape: int) -> Tensor:
            return ops.randint(2, (self.dimension, *shape), generator=generator, device="cpu")

        self.shift = (random_bits(_BITS) << places.flip(0)).sum(1)
        mixing = random_bits(_BITS, _BITS).tril(-1) + ops.eye(_BITS, dtype=int64, device="cpu")
        columns, mixed = (mixing << places[:, None]).sum(1), ops.zeros_like(self.sobolstate)
        for column, place in zip(columns.T, places.tolist()):
            mixed ^= (self.sobolstate >> place & 1) * column[:, None]
        self.sobolstate = mixed

    def _check_count(self, operation: str, n: int) -> None:
        if not 0 <= n <= 2**_BITS - self.num_generated:
            raise RuntimeError(
                f"{operation}(): n={n} does not fit {self.num_generated} points into a sequence "
                f"of 2**{_BITS}"
            )

    def draw(self, n: int = 1, out: Tensor | None = None, dtype: DType | None = None) -> Tensor:
        """The next `n` points, as rows."""
        self._check_count("draw", n)
        counts = ops.arange(self.num_generated, self.num_generated + n, device="cpu")
        codes, points = counts ^ counts >> 1, self.shift.expand(n, -1)  # Gray's order
        for start in range(0, (self.num_generated + n).bit_length(), 6):
            table = self.sobolstate.new_zeros(1, self.dimension)
            for direction in self.sobolstate.T[start : start + 6]:
                table = ops.cat([table, table ^ direction])
            points = points ^ table[codes >> start & 63]
        result = (points.to(float64) / 2**_BITS).to(dtype or _core.default_dtype())
        self.num_generated += n
        return result if out is None else out.resize_(result.shape).copy_(result)

    def draw_base2(self, m: int, out: Tensor | None = None, dtype: DType | None = None) -> Tensor:
        """The next 2**m points, which must bring the total to a power of two."""
        if (total := self.num_generated + 2**m).bit_count() != 1:
            raise ValueError(f"draw_base2(): m={m} would make {total} points, not a power of 2")
        return self.draw(2**m, out, dtype)

    def reset(self) -> SobolEngine:
        """Go back to the first point."""
        self.num_generated = 0
        return self

    def fast_forward(self, n: int) -> SobolEngine:
        """Skip `n` points."""
        self._check_count("fast_forward", n)
        self.num_generated += n
        return self

    def __repr__(self) -> str:
        settings = ", scramble=True" * self.scramble + f", seed={self.seed}" * (
            self.seed is not None
        )
        return f"SobolEngine(dimension={self.dimension}{settings})"
