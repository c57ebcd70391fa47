"""A seeded slice of awkward.py; with --full, a long run."""

from pathlib import Path

import pytest

from tests.processes import python

PARTS = 4


@pytest.mark.parametrize("part", range(PARTS))
def test_no_call_crashes_or_hangs(part, full):
    done = python(Path(__file__).with_name("awkward.py"), 0, 60 if full else 12, part, PARTS)
    assert done.returncode == 0, done.stdout + done.stderr[-3000:]
