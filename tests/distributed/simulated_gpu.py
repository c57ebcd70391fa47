"""Run by each rank: CUDA tensors, on the simulator, in collectives and data-parallel training."""

import sys
from pathlib import Path

import torch
import torch.distributed as dist

sys.path.append(str(Path(__file__).parents[2]))
from tests.cuda import simulator

sys.modules["rushlight.cuda._driver"] = simulator
dist.init_process_group()
rank = dist.get_rank()

whole = torch.full((3, 2), rank + 1.0).cuda()
dist.all_reduce(whole[:, 0])
assert whole.tolist() == [[3, rank + 1]] * 3
dist.broadcast(whole, 1)
assert whole.tolist() == [[3, 2]] * 3

model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 1).cuda(), [0])
model(whole * rank).sum().backward()
assert model.module.weight.grad.is_cuda and model.module.weight.grad.tolist() == [[4.5, 3]]
print("done")
