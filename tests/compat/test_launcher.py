"""`python -m rushlight` runs a program as `python` would, with torch bound to rushlight."""

import re
from pathlib import Path

import pytest

from tests.processes import printed_by, python

REPORT = "import sys; print(__name__, sys.argv, repr(sys.path[0]), globals().get('__file__'))"


@pytest.mark.parametrize("source", [REPORT, "raise SystemExit(3)", "def f(): 1 / 0\nf()", "1 +"])
@pytest.mark.parametrize("way", ["script", "-m", "-c", "-"])
def test_behaves_as_python(source, way, tmp_path):
    (tmp_path / "program.py").write_text(source)
    start = {"script": ["program.py"], "-m": ["-m", "program"], "-c": ["-c", source], "-": ["-"]}
    plain, launched = (
        python(*prefix, *start[way], "--flag", "a b", cwd=tmp_path, input=source)
        for prefix in ([], ["-m", "rushlight"])
    )
    assert (launched.returncode, launched.stdout) == (plain.returncode, plain.stdout)
    assert launched.stderr == plain.stderr


def test_torch_is_rushlight():
    code = """
import torch, torch.linalg, torch.autograd.functional as F, rushlight
from torch.utils.checkpoint import checkpoint
print(torch is rushlight, torch.linalg is rushlight.linalg, F is rushlight.autograd.functional)
print(torch.Tensor, torch.Size([2]), type(torch.float32))
"""
    assert python("-m", "rushlight", "-c", code).stdout.splitlines() == [
        "True True True",
        "<class 'torch.Tensor'> torch.Size([2]) <class 'torch.dtype'>",
    ]


def test_import_is_light():
    code = """
import os, sys
import rushlight
print(rushlight.ones(2) @ rushlight.ones(2), file=open(os.devnull, "w"))
heavy = {"torch", "numpy", "inspect", "dataclasses", "pickle", "cupy", "typing"}
print(heavy & set(sys.modules), len(os.listdir("/proc/self/task")))
print("openblas" in open("/proc/self/maps").read())
"""
    assert python("-S", "-c", code).stdout.split() == ["set()", "1", "False"]


def test_missing_script():
    done = python("-m", "rushlight", "absent.py")
    assert done.returncode == 2 and "absent.py" in done.stderr


@pytest.mark.parametrize(("script", "picture"), [("digits", "digits"), ("train_cnn", "loss")])
def test_examples(script, picture, tmp_path):
    path = Path(__file__).parents[2] / f"examples/{script}.py"
    done = python("-m", "rushlight", path, cwd=tmp_path)
    assert float(re.search(r"([\d.]+)% accuracy", done.stdout)[1]) > 95
    assert (tmp_path / f"{picture}.png").stat().st_size > 1000


def test_threads_work_after_fork():
    code = """
import os, rushlight as torch
x = torch.ones(2_000_000); (x + x).sum()
if pid := os.fork():
    print(os.waitpid(pid, 0)[1])
else:
    os._exit((x + x).sum().item() != 4_000_000)
"""
    assert printed_by(code) == "0"


def test_thread_count_obeys_the_environment():
    code = "import rushlight; print(rushlight.get_num_threads())"
    assert printed_by(code, env={"OMP_NUM_THREADS": "3"}) == "3"
    pinned = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))]); " + code
    assert printed_by(pinned, env={"OMP_NUM_THREADS": ""}) == "1"


def test_info():
    done = python("-m", "rushlight", "info", env={"OMP_NUM_THREADS": "3"})
    facts = {line[:16].strip(): line[17:] for line in done.stdout.splitlines()}
    assert facts["threads"] == "3" and facts["BLAS"].startswith("OpenBLAS") and facts["CUDA"]


@pytest.mark.parametrize(
    "options", [["-u", "-c"], ["-OOuc"], ["-W", "error", "-Xdev", "-BW", "ignore", "-c"]]
)
def test_it_takes_the_interpreters_options(options):
    code = """import sys
print(sys.flags, sys.warnoptions, sys._xoptions, sys.stdout.write_through, sys.argv)"""
    plain, launched = (
        python("-b", *prefix, *options, code, "-u") for prefix in ([], ["-m", "rushlight"])
    )
    assert launched.stdout == plain.stdout != ""
