"""Trains one model on several processes: torchrun --nproc-per-node 2 data_parallel.py

Each rank takes its share of every batch, so any number of ranks that divides the batch size reaches
the same weights. Rank 0 saves them in model.pt.
"""

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

BATCH_SIZE = 48

dist.init_process_group("gloo")
torch.manual_seed(0)
points = torch.randn(960, 2)
data = TensorDataset(points, (points.prod(1) > 0).long())
sampler = DistributedSampler(data)
batches = DataLoader(data, BATCH_SIZE // dist.get_world_size(), sampler=sampler)

model = DistributedDataParallel(nn.Sequential(nn.Linear(2, 32), nn.Tanh(), nn.Linear(32, 2)))
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
for epoch in range(5):
    sampler.set_epoch(epoch)
    total = torch.zeros(())
    for inputs, labels in batches:
        loss = nn.functional.cross_entropy(model(inputs), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        total += loss.detach()
    dist.all_reduce(total)
    if dist.get_rank() == 0:
        print(f"epoch {epoch}: loss {total / len(batches) / dist.get_world_size():.4f}")

if dist.get_rank() == 0:
    torch.save(model.module.state_dict(), "model.pt")
dist.destroy_process_group()
