"""Kernels whose vector paths need longer rows than the operator samples have."""

import numpy as np
import pytest

import rushlight as torch


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("length", [8, 16, 17, 33, 256, 511, 513, 5000])
def test_the_first_extreme_wins(length, dtype):
    chance = np.random.default_rng(length)
    rows = chance.integers(-length, length, (300, length)).astype(dtype)
    rows[:50] = np.copysign(0, rows[:50])
    for special in (np.nan, np.nan, np.inf, -np.inf, length, -length):
        rows[chance.integers(25, 300, 40), chance.integers(0, length, 40)] = special
    rows[-3:, -1] = np.nan, 1e9, -1e9
    assert torch.from_numpy(rows).argmax(1).tolist() == rows.argmax(1).tolist()
    assert torch.from_numpy(rows).argmin(1).tolist() == rows.argmin(1).tolist()


@pytest.mark.parametrize("shift", [-4095, -1, 1, 5, 31, 32, 4097])
def test_shifted_copies(shift):
    values = np.random.default_rng(0).integers(0, 255, 100_003).astype(np.uint8)
    assert np.array_equal(torch.tensor(values).roll(shift), np.roll(values, shift))


def test_equal_looks_past_the_first_elements():
    x = torch.zeros(300, 300)
    for place in (0, 256, -1):
        y = x.clone()
        assert x.equal(y)
        y.view(-1)[place] = 1
        assert not x.equal(y)
