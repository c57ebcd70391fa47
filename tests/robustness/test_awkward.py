"""A seeded slice of awkward.py; with --full, a long run."""

from pathlib import Path

import pytest

from tests.processes import printed_by, python

PARTS = 4


@pytest.mark.parametrize("part", range(PARTS))
def test_no_call_crashes_or_hangs(part, full):
    done = python(Path(__file__).with_name("awkward.py"), 0, 60 if full else 12, part, PARTS)
    assert done.returncode == 0, done.stdout + done.stderr[-3000:]


def test_single_numbers_are_never_written_to_a_meta_output():
    code = """
import warnings, rushlight as torch
warnings.simplefilter("ignore")
x, refused = torch.tensor(2.0), set()
for name in dir(torch):
    if type(function := getattr(torch, name, None)) is type(torch.add):
        for count in (1, 2, 3):
            try:
                function(*[x] * count, out=torch.empty((), device="meta"))
            except Exception as error:
                refused |= {name} if "on meta" in str(error) else set()
print({"add", "rsqrt", "lerp", "sum"} - refused)
"""
    assert printed_by(code) == "set()"
