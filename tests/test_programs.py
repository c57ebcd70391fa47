"""Whole programs under the launcher. Beside each is what it prints on PyTorch."""

from pathlib import Path

import numpy as np
import pytest

from tests.processes import python

PROGRAMS = sorted(Path(__file__).with_name("programs").glob("*.py"))


def results(text):
    rows = (line.partition(":") for line in text.splitlines() if line)
    return {name: [float(word) for word in numbers.split()] for name, _, numbers in rows}


def assert_prints(done, program):
    assert done.returncode == 0, done.stderr
    printed = results(done.stdout)
    for name, expected in results(program.with_suffix(".txt").read_text()).items():
        np.testing.assert_allclose(printed[name], expected, 1e-3, 1e-4, err_msg=name)


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda path: path.stem)
def test_program(program):
    assert_prints(python("-m", "rushlight", program), program)
