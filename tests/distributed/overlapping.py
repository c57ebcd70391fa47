"""The last layer's gradient is averaged while backward is still in the first."""

import time

import torch
import torch.distributed as dist
from torch import nn

dist.init_process_group()
model = nn.parallel.DistributedDataParallel(
    nn.Sequential(nn.Linear(4, 1500), nn.Linear(1500, 1500))
)
inputs = torch.ones(1, 4) * dist.get_rank()


def keep_busy(grad):
    """With the interpreter held, and with no call into MPI."""
    deadline = time.monotonic() + 60
    (work,) = model.reducer.started
    while not work._has_arrived:
        assert time.monotonic() < deadline
    print("done", flush=True)


model.module[0].weight.register_hook(keep_busy)
model(inputs).sum().backward()
