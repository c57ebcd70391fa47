"""Times rushlight beside PyTorch on one GPU, in one process, taking turns.

Each figure is the best of several rounds of back-to-back calls between two synchronisations. The
bandwidth counts the bytes that an operator has to read and write.
"""

import statistics
import time

import torch
from networks import training_steps

import rushlight

SIDE = 8192  # a float32 square of this side is 256 MB
SETUP = f"""
x, y = (torch.randn({SIDE}, {SIDE}, device="cuda") for _ in range(2))
row, mask, half, brain = x[0].clone(), x > 0, x.half(), x.bfloat16()
index = torch.randint({SIDE}, ({SIDE},), device="cuda")
a, b = torch.ones(5, 3, device="cuda"), torch.ones(5, 3, device="cuda")
"""
# By group: the ratio to reach, and each case with the bytes that it moves per element.
GROUPS = {
    "pointwise": (
        1.0,
        {
            "x + y": 12,
            "x * 2.5": 8,
            "x + row": 8,
            "x.exp()": 8,
            "x.tanh()": 8,
            "x.sigmoid()": 8,
            "x > y": 9,
            "torch.where(mask, x, y)": 13,
            "x.half()": 6,
            "half * half": 4,
            "brain + 1": 4,
        },
    ),
    "reduce": (
        1.0,
        dict.fromkeys(
            ["x.sum()", "x.sum(0)", "x.mean(1)", "x.amax()", "x.argmax(1)", "x.norm()", "x.var(1)"],
            4,
        ),
    ),
    "matmul": (0.95, dict.fromkeys(["x @ y", "half @ half", "brain @ brain.T"], 0)),
    "small": (0.7, dict.fromkeys(["a + b", "a.exp()", "a * 2.5", "a.add_(b)", "a.sum()"], 0)),
    "other": (0, {"x.T.contiguous()": 8, "x[index]": 8, "x.softmax(1)": 8}),
    "ordering and sampling": (
        0.9,
        {
            "x.cumsum(1)": 8,
            "x.flatten().cumsum(0)": 8,
            "torch.randn_like(x)": 4,
            "x[:128].sort()": 0,
            "x[:128].flatten().sort()": 0,
        },
    ),
    "small networks": (1.2, dict.fromkeys(["cnn()", "transformer()", "lstm()"], 0)),
    "large network": (0.9, {"resnet50()": 0}),
}


def seconds_per_call(code, names, calls):
    work, wait = eval(f"lambda: {code}", names), names["torch"].cuda.synchronize
    wait()
    start = time.perf_counter()
    for _ in range(calls):
        work()
    wait()
    return (time.perf_counter() - start) / calls


def measure(code, sides):
    once = [seconds_per_call(code, names, 2) for _ in range(2) for names in sides][-1]
    calls = min(max(int(0.02 / once), 3), 2000)
    rounds = [[seconds_per_call(code, names, calls) for names in sides] for _ in range(5)]
    return [min(times) for times in zip(*rounds)]


def main():
    sides = [{"torch": library} for library in (rushlight, torch)]
    for names in sides:
        exec(SETUP, names)
        names["torch"].backends.cudnn.enabled = names["torch"].backends.cudnn.allow_tf32 = True
        names.update(training_steps(names["torch"], "cuda"))
    limit = 8 * SIDE**2 / measure("y.copy_(x)", sides)[1]
    print(
        f"{torch.cuda.get_device_name()}; PyTorch {torch.__version__} copies {limit / 1e9:.0f} GB/s"
    )
    print(f"{'':28} {'ours, us':>10} {'PyTorch':>10} {'vs torch':>9} {'of copy':>8}")
    for group, (target, cases) in GROUPS.items():
        ratios = []
        for code, moved in cases.items():
            ours, theirs = measure(code, sides)
            ratios.append(theirs / ours)
            share = f"{moved * SIDE**2 / ours / limit:8.0%}" if moved else ""
            print(f"{code:28} {ours * 1e6:10.1f} {theirs * 1e6:10.1f} {ratios[-1]:9.2f} {share}")
        goal = f" (target {target})" if target else ""
        print(f"{group}: {statistics.geometric_mean(ratios):.2f}x PyTorch{goal}\n", flush=True)


if __name__ == "__main__":
    main()
