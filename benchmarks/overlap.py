"""How long backward waits for gradients: RATE=1gbit tools/on_two_hosts.sh benchmarks/overlap.py"""

import time

import torch
import torch.distributed as dist
from torch import nn

dist.init_process_group()
layers = nn.Sequential(*[nn.Linear(1024, 1024) for _ in range(8)])
model, inputs, marks = nn.parallel.DistributedDataParallel(layers), torch.randn(1024, 1024), {}
layers[0].weight.register_hook(lambda grad: marks.update(computed=time.perf_counter()))
for _ in range(4):
    model.zero_grad()
    loss, gradients = model(inputs).sum(), torch.ones(8 << 20)
    dist.barrier()
    start = time.perf_counter()
    loss.backward()
    end = time.perf_counter()
    dist.all_reduce(gradients)
    if dist.get_rank() == 0:
        print(
            f"backward computes for {marks['computed'] - start:.2f} s, and then waits "
            f"{end - marks['computed']:.2f} s; a reduction alone takes "
            f"{time.perf_counter() - end:.2f} s"
        )
