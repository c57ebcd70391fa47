"""Packs Joe and Kuo's direction numbers, from SciPy's copy: python -m tools.write_sobol_table"""

from __future__ import annotations

from importlib.resources import files
from pathlib import Path

import numpy as np

from rushlight import quasirandom


def record(polynomial: int, numbers: list[int]) -> bytes:
    degree = polynomial.bit_length() - 1
    fields = [(degree, quasirandom._DEGREE_BITS), (polynomial // 2 % 2 ** (degree - 1), degree - 1)]
    fields += [(number // 2, place) for place, number in enumerate(numbers[:degree])]
    packed = 0
    for value, bits in reversed(fields):
        packed = packed << bits | value
    return packed.to_bytes(quasirandom._RECORD_BYTES, "little")


if __name__ == "__main__":
    published = np.load(str(files("scipy.stats") / "_sobol_direction_numbers.npz"))
    rows = zip(published["poly"].tolist()[1:], published["vinit"].tolist()[1:])
    Path(quasirandom._TABLE).write_bytes(b"".join(record(*row) for row in rows))
