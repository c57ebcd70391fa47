"""Time `torch.compile` beside PyTorch's own, warm and on the first call.

    python compiled.py [GLOB ...] [--vary N] [--json FILE]

Each library runs in a process of its own, with an empty compiler cache. A case counts only if the
compiled result matches PyTorch's eager one. Exits 1 when a target is missed.
"""

from __future__ import annotations

import argparse
import fnmatch
import importlib
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path
from typing import Any

import numpy as np

MEAN, FLOOR = 2.0, 0.7  # PyTorch's compiled time over ours
FIRST_CALL_SECONDS = 0.2  # beyond one eager call
NO_SLOWER = 0.9  # our eager time over our compiled time

# Each defines `f` and `args`. With `train`, a call also takes the gradients of the arguments.
CASES = {
    "tanh gelu": """
args = (floats(size(2048), 2048),)
f = lambda x: 0.5 * x * (1 + torch.tanh(0.79788456 * (x + 0.044715 * x * x * x)))
""",
    "rms norm": """
args = floats(size(2048), 1024), floats(1024)
f = lambda x, w: w * (x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6))
""",
    "masked softmax": """
n = size(512)
args = floats(8, n, n), floats(n, n) > 1
f = lambda s, mask: (s / 8).masked_fill(mask, -1e9).softmax(-1)
""",
    "rotary": """
n = size(1024)
args = floats(4, 8, n, 64), floats(n, 64), floats(n, 64)
f = lambda q, cos, sin: q * cos + torch.cat((-q[..., 32:], q[..., :32]), -1) * sin
""",
    "n-body": """
n = size(1200)
args = floats(n, 3), floats(n).abs()
def f(p, m):
    d = p[None] - p[:, None]
    return (d * (m * ((d * d).sum(-1) + 0.01) ** -1.5)[..., None]).sum(1)
""",
    "nearest centre": """
args = floats(size(20000), 16), floats(32, 16)
f = lambda x, c: ((x[:, None] - c) ** 2).sum(-1).amin(1)
""",
    "heat stencil": """
args = (floats(size(1500), 1500),)
def f(u):
    around = u[:-2, 1:-1] + u[2:, 1:-1] + u[1:-1, :-2] + u[1:-1, 2:]
    return u[1:-1, 1:-1] + 0.1 * (around - 4 * u[1:-1, 1:-1])
""",
    "option prices": """
n = size(2_000_000)
args = floats(n).abs() + 1, floats(n).abs() + 1, floats(n).abs() + 0.1
def f(spot, strike, years):
    spread = 0.2 * years.sqrt()
    d = (torch.log(spot / strike) + 0.07 * years) / spread
    cdf = lambda z: 0.5 * (1 + torch.erf(z * 0.70710678))
    return spot * cdf(d) - strike * torch.exp(-0.05 * years) * cdf(d - spread)
""",
    "box overlaps": """
args = floats(size(1500), 4).abs().cumsum(1), floats(1000, 4).abs().cumsum(1)
def f(a, b):
    area = lambda t: (t[:, 2] - t[:, 0]) * (t[:, 3] - t[:, 1])
    sides = torch.minimum(a[:, None, 2:], b[:, 2:]) - torch.maximum(a[:, None, :2], b[:, :2])
    both = sides.clamp(min=0).prod(-1)
    return both / (area(a)[:, None] + area(b) - both + 1e-6)
""",
    "focal loss, training": """
n, train = size(4096), True
args, target = (floats(n, 500),), (floats(n, 500) > 1).float()
def f(x):
    p = x.sigmoid()
    right = p * target + (1 - p) * (1 - target)
    return (-((1 - right) ** 2) * (right + 1e-6).log()).mean()
""",
    "gated block, training": """
n, train = size(2048), True
args = floats(n, 128), floats(128, 256) / 11, floats(128, 256) / 11, floats(256, 128) / 16
def f(x, gate, up, down):
    h = x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6)
    g = h @ gate
    return (x + (g * g.sigmoid() * (h @ up)) @ down).square().mean()
""",
    "small ODE": """
args = (floats(size(64), 3),)
def slope(s):
    x, y, z = s.unbind(-1)
    return torch.stack((10 * (y - x), x * (28 - z) - y, x * y - 2.667 * z), -1)
def f(s):
    a = slope(s); b = slope(s + 0.005 * a); c = slope(s + 0.005 * b); d = slope(s + 0.01 * c)
    return s + (a + 2 * b + 2 * c + d) / 600
""",
}


def serve(library: str, source: str, vary: int) -> None:
    """Print the eager, first and warm times, and a sample of both results."""
    torch, rng = importlib.import_module(library), np.random.default_rng(0)
    names: dict[str, Any] = {
        "torch": torch,
        "size": lambda n: round(n * random.Random(vary * n).uniform(0.7, 1.3)) if vary else n,
        "floats": lambda *shape: torch.tensor(rng.standard_normal(shape, dtype=np.float32)),
    }
    exec(source, names)
    args = [x.requires_grad_() for x in names["args"]] if names.get("train") else names["args"]

    def call(f: Any) -> Any:
        return torch.autograd.grad(f(*args), args)[0] if names.get("train") else f(*args)

    def sample(f: Any) -> list[float]:
        flat = call(f).numpy().ravel()
        return flat[:: max(1, flat.size // 997)].tolist()

    def best(f: Any) -> float:
        timer = timeit.Timer(lambda: call(f))
        calls = max(1, int(0.05 / timer.timeit(1)))
        return min(timer.repeat(12, calls)) / calls

    found = {"expected": sample(names["f"]), "eager": best(names["f"])}
    start = time.perf_counter()
    compiled = torch.compile(names["f"])
    call(compiled)
    found |= {"first": time.perf_counter() - start, "warm": best(compiled), "got": sample(compiled)}
    print(json.dumps(found))


def turn(library: str, source: str, vary: int, cache: str) -> dict[str, Any]:
    command = [sys.executable, __file__, "--library", library, "--vary", str(vary), "--serve"]
    env = os.environ | {"TORCHINDUCTOR_CACHE_DIR": cache, "RUSHLIGHT_CACHE": cache}
    done = subprocess.run(command, input=source, capture_output=True, text=True, env=env)
    if done.returncode:
        raise RuntimeError(f"{library}: {(done.stderr.strip().splitlines() or ['died'])[-1][:90]}")
    return json.loads(done.stdout.splitlines()[-1])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("globs", nargs="*", default=["*"])
    parser.add_argument("--library", default="rushlight")
    parser.add_argument("--vary", type=int, default=0, help="seed for other shapes")
    parser.add_argument("--cases", type=Path, help="a JSON file of other cases")
    parser.add_argument("--json", help="write the rows to this file")
    parser.add_argument("--serve", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        serve(options.library, sys.stdin.read(), options.vary)
        return 0
    cases = json.loads(options.cases.read_text()) if options.cases else CASES
    print(f"{'ours, ms: eager':>38} compiled   first | PyTorch: eager compiled   first | ratio")
    rows, ratios, short = {}, [], []
    with tempfile.TemporaryDirectory() as cache:
        for name, source in cases.items():
            if not any(fnmatch.fnmatch(name, glob) for glob in options.globs):
                continue
            try:
                ours, theirs = (
                    turn(library, source, options.vary, cache)
                    for library in (options.library, "torch")
                )
                expected = np.array(theirs["expected"])
                if not np.allclose(ours["got"], expected, 1e-3, 1e-4 * abs(expected).max()):
                    raise RuntimeError("the result differs from PyTorch's")
            except RuntimeError as error:
                print(f"{name:22} FAULT {error}", flush=True)
                short.append(name)
                continue
            keys = ("eager", "warm", "first")
            rows[name] = [[side[key] for key in keys] for side in (ours, theirs)]
            ratios.append(theirs["warm"] / ours["warm"])
            cells = [f"{a * 1e3:14.3f} {b * 1e3:8.3f} {c * 1e3:7.0f}" for a, b, c in rows[name]]
            print(f"{name:23} {cells[0]} | {cells[1]} | {ratios[-1]:5.2f}", flush=True)
            if (
                ratios[-1] < FLOOR
                or ours["first"] > ours["eager"] + FIRST_CALL_SECONDS
                or ours["eager"] / ours["warm"] < NO_SLOWER
            ):
                short.append(name)
    if options.json:
        Path(options.json).write_text(json.dumps(rows, indent=1))
    mean = statistics.geometric_mean(ratios) if ratios else 0
    print(f"{mean:.2f}x PyTorch's compiler (target {MEAN}); {len(short)} short: {', '.join(short)}")
    return 1 if short or mean < MEAN else 0


if __name__ == "__main__":
    sys.exit(main())
