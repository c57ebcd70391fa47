"""Time two local ranks of one thread each, beside PyTorch with gloo: python ranks.py"""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

TARGET = 1.2
PROGRAM = """
import json, os, time
for name, given in (("RANK", "PMI_RANK"), ("WORLD_SIZE", "PMI_SIZE")):
    os.environ[name] = os.environ[given]
import torch, torch.distributed as dist
from torch import nn
dist.init_process_group("gloo")

def best_of(samples, calls, run):
    times = []
    for _ in range(samples):
        dist.barrier()
        start = time.perf_counter()
        for _ in range(calls):
            run()
        times.append((time.perf_counter() - start) / calls)
    return min(times)

layers = nn.Linear(784, 1024), nn.ReLU(), nn.Linear(1024, 1024), nn.ReLU(), nn.Linear(1024, 10)
model = nn.parallel.DistributedDataParallel(nn.Sequential(*layers))
optimizer = torch.optim.SGD(model.parameters(), 0.01, 0.9)
inputs, labels = torch.randn(128, 784), torch.randint(10, (128,))
def step():
    optimizer.zero_grad()
    nn.functional.cross_entropy(model(inputs), labels).backward()
    optimizer.step()

small, large = torch.zeros(2**10), torch.zeros(2**24)
found = {
    "all_reduce, 4 KB": best_of(10, 100, lambda: dist.all_reduce(small)),
    "all_reduce, 64 MB": best_of(10, 1, lambda: dist.all_reduce(large)),
    "training step": best_of(10, 5, step),
}
if dist.get_rank() == 0:
    print(json.dumps(found))
dist.destroy_process_group()
"""


def measure(launcher: list[str], ranks: int) -> dict[str, float]:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    env = os.environ | {
        "OMP_NUM_THREADS": "1",
        "MASTER_ADDR": "127.0.0.1",
        "MASTER_PORT": str(port),
    }
    mpiexec = [str(Path(sys.executable).with_name("mpiexec")), "-n", str(ranks)]
    done = subprocess.run(
        [*mpiexec, sys.executable, *launcher, "-c", PROGRAM],
        capture_output=True,
        text=True,
        env=env,
    )
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout)


def main() -> int:
    (ours, theirs), alone = (
        [measure(launcher, ranks) for launcher in (["-m", "rushlight"], [])] for ranks in (2, 1)
    )
    print(f"{'':18} {'ours, us':>9} {'PyTorch':>9} {'times':>6}")
    for name in ours:
        print(
            f"{name:18} {ours[name] * 1e6:9.1f} {theirs[name] * 1e6:9.1f} "
            f"{theirs[name] / ours[name]:6.2f}"
        )
    shares = [
        one["training step"] / two["training step"] for one, two in zip(alone, (ours, theirs))
    ]
    print(
        f"A rank keeps {shares[0]:.0%} of the speed that it has alone; PyTorch's keeps "
        f"{shares[1]:.0%}."
    )
    return int(any(theirs[name] / ours[name] < TARGET for name in ours))


if __name__ == "__main__":
    sys.exit(main())
