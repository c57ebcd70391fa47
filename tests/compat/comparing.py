"""Runs a script on PyTorch and on the launcher. It saves arrays for each name given."""

from pathlib import Path

import numpy as np

from tests.processes import python


def run_on_both(script, names, folder):
    for side, launcher in (("theirs", []), ("ours", ["-m", "rushlight"])):
        (folder / side).mkdir()
        done = python(
            *launcher,
            Path(__file__).with_name(script),
            folder / side,
            *names,
            env={"OMP_NUM_THREADS": "1"},
        )
        assert done.returncode == 0, done.stderr


def assert_agrees(folder, name):
    """Errors count against an array's largest element, and a gradient's against all gradients'."""
    for failure in folder.glob(f"*/{name}.txt"):
        raise AssertionError(f"{failure.parent.name}: {failure.read_text()}")
    ours, theirs = (dict(np.load(folder / side / f"{name}.npz")) for side in ("ours", "theirs"))
    assert list(ours) == list(theirs) != []
    steepest = max(
        [np.abs(x).max() for key, x in theirs.items() if key.startswith("gradient")], default=0
    )
    for key, wanted in theirs.items():
        if wanted.dtype.kind != "f":
            np.testing.assert_array_equal(ours[key], wanted, key)
            continue
        scale = steepest if key.startswith("gradient") else np.abs(wanted).max()
        np.testing.assert_allclose(
            ours[key], wanted, 0, scale * (5e-2 if "bfloat16" in key else 1e-3), err_msg=key
        )
