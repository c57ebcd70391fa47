"""Time the library beside PyTorch and NumPy on the same work, in one run.

    python speed.py [--group G ...] [--case GLOB] [--vary N] [--threads N] [--json FILE]

Each library runs in a process of its own and they take turns, so thread pools never
compete and a drifting machine slows all alike. A case counts only if its result
matches PyTorch's. A ratio is the peer's time over ours: above 1, we are faster.
`--vary N` changes the shapes. Exits 1 when a group misses its target.
"""

from __future__ import annotations

import argparse
import contextlib
import fnmatch
import importlib
import json
import multiprocessing
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Iterator
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
from workloads import CASES, SETUP, TARGETS, Case

ROUNDS = 3
MOST_ROUNDS = 12  # for a case under its floor: single cases are noisy
SAMPLE_SECONDS = 0.02
BUSY_SAMPLE_SECONDS = 0.4  # long enough to include the stalls
SETTLE_SECONDS = 0.03  # lets the previous library's idle threads stop spinning
BLAS_SETTLE_SECONDS = 0.15  # OpenBLAS's spin for a tenth of a second


def make_namespace(library: Any, case: Case, vary: int) -> dict[str, Any]:
    """Build a case's inputs: the same values for every library."""
    rng = np.random.default_rng(0)
    wrap = (lambda array: array) if library is np else library.tensor

    def size(n: int) -> int:
        return max(2, round(n * random.Random(vary * n).uniform(0.7, 1.3))) if vary else n

    names = {
        "torch": library,
        "np": np,
        "size": size,
        "floats": lambda *shape: wrap(rng.standard_normal(shape, dtype=np.float32)),
        "ints": lambda high, *shape: wrap(rng.integers(0, high, shape)),
    }
    if library is not np:
        library.manual_seed(0)
    exec(SETUP[case.setup], names)
    return names


def fingerprint(result: Any) -> list[float]:
    """Reduce a result to a few numbers that depend on its values and their order."""
    if isinstance(result, (tuple, list)):
        result = result[0]
    if hasattr(result, "detach"):
        result = result.detach()
        result = (result.abs() if result.is_complex() else result).double().numpy()
    flat = np.abs(np.asarray(result, dtype=np.float64)).ravel()
    return [flat.size, float(flat.sum()), float((flat * (np.arange(flat.size) % 97)).sum())]


def serve(name: str, vary: int, pipe: Connection) -> None:
    """Answer each case with (seconds per call, fingerprint), or with an error's text."""
    library = importlib.import_module(name)
    current = None
    while True:
        try:
            case = pipe.recv()
        except EOFError:
            return
        try:
            if case != current:
                names = make_namespace(library, case, vary)
                code = case.numpy if library is np else case.code
                first = eval(code, names)
                mark = None if library is np else fingerprint(first)
                del first
                timer = timeit.Timer(code, globals=names)
                calls = 1
                seconds = BUSY_SAMPLE_SECONDS if case.group == "busy" else SAMPLE_SECONDS
                while timer.timeit(calls) < seconds / 2:
                    calls *= 3
                current = case
            pipe.send((min(timer.repeat(2, calls)) / calls, mark))
        except Exception as error:
            pipe.send(f"{type(error).__name__}: {error}"[:90])


class Worker:
    """One library in its own process, restarted if a case kills it."""

    def __init__(self, name: str, vary: int) -> None:
        self.name, self.vary = name, vary
        self.start()

    def start(self) -> None:
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        context.Process(target=serve, args=(self.name, self.vary, theirs), daemon=True).start()
        theirs.close()

    def measure(self, case: Case) -> tuple[float, list[float] | None] | str:
        time.sleep(BLAS_SETTLE_SECONDS if case.group in ("matmul", "linalg") else SETTLE_SECONDS)
        try:
            self.pipe.send(case)
            return self.pipe.recv()
        except (EOFError, OSError):
            self.start()
            return "the process died"


@dataclass
class Row:
    group: str
    name: str
    ours: float = float("inf")
    torch: float = float("inf")
    numpy: float = float("inf")
    fault: str = ""

    @property
    def vs_torch(self) -> float:
        return self.torch / self.ours

    @property
    def vs_best(self) -> float:
        return min(self.torch, self.numpy) / self.ours


def measure_case(case: Case, workers: dict[str, Worker]) -> Row:
    row = Row(case.group, case.name)
    roles = [role for role in workers if role != "numpy" or case.numpy]
    marks = {}
    for done in range(MOST_ROUNDS):
        if done >= ROUNDS and not 0.3 < row.vs_best / TARGETS[case.group][1] < 1:
            break
        for role in roles:
            answer = workers[role].measure(case)
            if isinstance(answer, str):
                row.fault = f"{role}: {answer}"
                return row
            seconds, marks[role] = answer
            setattr(row, role, min(getattr(row, role), seconds))
    if not np.allclose(marks["ours"], marks["torch"], rtol=case.rtol, atol=1e-4):
        row.fault = "the result differs from PyTorch's"
    return row


@contextlib.contextmanager
def neighbour() -> Iterator[None]:
    """Another process that keeps one core busy, for two minutes at most."""
    spin = "import time\nend = time.time() + 120\nwhile time.time() < end: pass"
    process = subprocess.Popen([sys.executable, "-c", spin])
    try:
        yield
    finally:
        process.kill()
        process.wait()


def measure_startup(library: str) -> Row:
    """A whole process that imports the library, computes and prints; bytecode is cached."""
    tensors = "import {} as t; print((t.ones(3, 3) @ t.rand(3, 3)).sum(1))"
    programs = {
        "ours": tensors.format(library),
        "torch": tensors.format("torch"),
        "numpy": "import numpy as t; print((t.ones((3, 3)) @ t.random.rand(3, 3)).sum(1))",
    }
    row = Row("startup", "import, compute, print")
    with tempfile.TemporaryDirectory() as cache:
        env = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": cache}
        for _ in range(ROUNDS + 2):
            for role, program in programs.items():
                start = time.perf_counter()
                done = subprocess.run([sys.executable, "-c", program], capture_output=True, env=env)
                setattr(row, role, min(getattr(row, role), time.perf_counter() - start))
                if done.returncode:
                    row.fault = f"{role}: exit status {done.returncode}"
                    return row
    return row


def show(row: Row) -> None:
    label = f"{row.group:9} {row.name:30}"
    if row.fault:
        print(label, "FAULT", row.fault, flush=True)
        return
    times = (row.ours, row.torch, row.numpy)
    cells = " ".join(f"{t * 1e6:12.2f}" if t < float("inf") else f"{'':12}" for t in times)
    print(label, cells, f"{row.vs_torch:8.2f} {row.vs_best:8.2f}", flush=True)


def judge(group: str, rows: list[Row], at_least: float | None) -> bool:
    """Print a group's geometric mean and worst case against its target."""
    mean_target, floor = TARGETS[group] if at_least is None else (at_least, 0)
    if faults := sum(bool(row.fault) for row in rows):
        print(f"{group}: {faults} of {len(rows)} cases fault")
        return False
    mean = statistics.geometric_mean(row.vs_torch for row in rows)
    worst = min(rows, key=lambda row: row.vs_best)
    print(
        f"{group}: {mean:.2f}x PyTorch (target {mean_target}); against the faster peer, "
        f"worst {worst.vs_best:.2f}x (floor {floor}): {worst.name}"
    )
    return mean >= mean_target and worst.vs_best >= floor


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--library", default="rushlight")
    parser.add_argument("--group", nargs="+", choices=TARGETS, default=list(TARGETS))
    parser.add_argument("--case", default="*", help="a glob over case names")
    parser.add_argument("--vary", type=int, default=0, help="seed for other shapes")
    parser.add_argument("--threads", help="for all three; the default is every core")
    parser.add_argument("--at-least", type=float, help="judge only the means, against this ratio")
    parser.add_argument("--json", help="write the rows to this file")
    options = parser.parse_args()
    if options.threads:
        os.environ["OMP_NUM_THREADS"] = options.threads

    print(f"{'':40} {'ours, us':>12} {'PyTorch':>12} {'NumPy':>12} {'vs torch':>8} {'vs best':>8}")
    rows = []
    if "startup" in options.group:
        rows.append(measure_startup(options.library))
        show(rows[-1])
    cases = [c for c in CASES if c.group in options.group and fnmatch.fnmatch(c.name, options.case)]
    if cases:
        libraries = {"ours": options.library, "torch": "torch", "numpy": "numpy"}
        workers = {role: Worker(name, options.vary) for role, name in libraries.items()}
        for done, case in enumerate(cases):
            if sys.stderr.isatty():  # the case's row overwrites this
                print(f"case {done + 1} of {len(cases)}", end="\r", file=sys.stderr)
            with neighbour() if case.group == "busy" else contextlib.nullcontext():
                rows.append(measure_case(case, workers))
            show(rows[-1])
    if options.json:
        with open(options.json, "w") as file:
            json.dump([vars(row) for row in rows], file, indent=1)
    groups = dict.fromkeys(row.group for row in rows)
    verdicts = [judge(g, [row for row in rows if row.group == g], options.at_least) for g in groups]
    return 0 if verdicts and all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
