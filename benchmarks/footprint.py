"""Measure disk and memory beside PyTorch's: python footprint.py [CHECK ...]

Each figure comes from a process of its own, on Linux. `installed` needs the library
installed from a wheel, since an editable install keeps its files in two places.
"""

import argparse
import subprocess
import sys
from typing import NamedTuple

PRELUDE = """
import gc, os, {library} as torch
def status(field):
    with open("/proc/self/status") as file:
        return next(int(line.split()[1]) for line in file if line.startswith(field)) / 1024
now, peak = lambda: status("VmRSS"), lambda: status("VmHWM")
"""


class Check(NamedTuple):
    meaning: str
    program: str  # leaves its figure, in MB, in `megabytes`
    share: float = float("inf")  # of PyTorch's figure, at most
    most: float = float("inf")  # MB


TRAINING = """
nn = torch.nn
def stage(i, o):
    return nn.Sequential(nn.Conv2d(i, o, 3, 1, 1), nn.BatchNorm2d(o), nn.ReLU(), nn.MaxPool2d(2))
class Recurrent(nn.LSTM):
    forward = lambda self, x: nn.LSTM.forward(self, x)[0]
model, x = {}, torch.randn({})
optimizer, before = torch.optim.AdamW(model.parameters()), now()
for _ in range(3):
    optimizer.zero_grad()
    logits = model(x).flatten(0, -2)
    nn.functional.cross_entropy(logits, torch.zeros(len(logits), dtype=torch.long)).backward()
    optimizer.step()
megabytes = peak() - before
"""
MODELS = {
    "cnn": ("nn.Sequential(stage(3, 64), stage(64, 128), stage(128, 256))", "64, 3, 64, 64"),
    "transformer": (
        "nn.Sequential(*[nn.TransformerEncoderLayer(256, 4, 1024, 0) for _ in range(4)])",
        "512, 8, 256",
    ),
    "lstm": ("Recurrent(128, 512)", "200, 64, 128"),
}

CHECKS = {
    "installed": Check(
        "the package's files, as pip installs them",
        """
from importlib.metadata import distribution
files = distribution(torch.__name__).files
assert any(f.match(torch.__name__ + "/__init__.py") for f in files), "an editable install"
megabytes = sum(os.path.getsize(f.locate()) for f in files) / 2**20
""",
        share=1 / 20,
    ),
    "resident": Check(
        "a process that imports, computes and prints",
        "text = repr((torch.ones(3, 3) @ torch.rand(3, 3)).sum(1)); megabytes = now()",
        share=1 / 10,
    ),
    "tensors": Check(
        "a million live tensors of three elements",
        """
x = torch.ones(3); before = now()
kept = [x + 1 for _ in range(1_000_000)]
megabytes = now() - before
""",
        share=0.7,
    ),
    "temporaries": Check(
        "extra peak of broadcast, mixed-dtype, strided and in-place work on 256 MB",
        """
x, bytes_, row = torch.ones(8192, 8192), torch.ones(8192, 8192, dtype=torch.uint8), torch.ones(8192)
(x[:512] + 1).sum(); before = peak()
x.T.mul_(row).add_(bytes_); torch.add(x, bytes_.T, out=x)
x.T.sum(1), x[:, ::2].var(0), x.argmax(0), bytes_.sum(), x.sum(dtype=torch.float64), x @ row
megabytes = peak() - before
""",
        most=32,
    ),
    "training": Check(
        "growth over 30,000 gradient steps with the collector off",
        """
gc.disable(); torch.set_num_threads(1)
x, w = torch.rand(32, 16), torch.rand(16, 16, requires_grad=True)
for step in range(31_000):
    if step == 1000:
        before = now()
    h = (x @ w).tanh().clone()
    h[0] = h[1] * 2
    h.exp().mean().backward()
    w.grad = None
megabytes = now() - before
""",
        most=1,
    ),
    "returned": Check(
        "still held after 4 GB of tensors are freed",
        """
before = now()
kept = [torch.ones(2**24 + 4096 * i) for i in range(64)]
del kept
megabytes = now() - before
""",
        most=512,
    ),
    **{
        name: Check("the peak that three training steps add", TRAINING.format(*parts), share=1)
        for name, parts in MODELS.items()
    },
}


def measure(library: str, check: Check) -> float:
    program = f"{PRELUDE.format(library=library)}\n{check.program}\nprint(megabytes)"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr.strip().rpartition("\n")[2] or f"status {done.returncode}")
    return float(done.stdout)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checks", nargs="*", default=list(CHECKS), help=" ".join(CHECKS))
    parser.add_argument("--library", default="rushlight")
    options = parser.parse_args()
    if unknown := set(options.checks) - set(CHECKS):
        parser.error(f"no such check: {', '.join(sorted(unknown))}")
    print(f"{'MB':12} {'ours':>8} {'PyTorch':>8} {'at most':>8}")
    failed = 0
    for name in options.checks:
        check = CHECKS[name]
        try:
            ours, theirs = measure(options.library, check), measure("torch", check)
        except RuntimeError as error:
            failed += 1
            print(f"{name:12} FAULT {error}")
            continue
        limit = min(check.most, check.share * max(theirs, 1))
        failed += ours > limit
        print(f"{name:12} {ours:8.1f} {theirs:8.1f} {limit:8.1f}  {check.meaning}", flush=True)
    print(f"{len(options.checks) - failed} passed, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
