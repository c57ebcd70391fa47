"""Run by each rank: DistributedDataParallel's gradients, against one model's on the whole batch."""

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

dist.init_process_group()
rank, size = dist.get_rank(), dist.get_world_size()
torch.set_default_dtype(torch.float64)


class Branches(nn.Module):
    def __init__(self):
        super().__init__()
        self.trunk = nn.Sequential(nn.Linear(3, 300), nn.BatchNorm1d(300), nn.Linear(300, 200))
        self.heads = nn.ModuleList(nn.Linear(200, 1) for _ in range(size + 1))

    def forward(self, x, chosen):
        features = self.trunk(x).tanh().view(len(chosen), -1, 200)
        return sum(
            self.heads[head](part).square().mean() for head, part in zip(chosen, features)
        ) / len(chosen)


for options in ({}, {"gradient_as_bucket_view": True, "bucket_cap_mb": 0.002}):
    torch.manual_seed(0)
    whole, batches = Branches(), torch.randn(4, size, 5, 3)
    torch.manual_seed(rank)
    part = DistributedDataParallel(
        nn.SyncBatchNorm.convert_sync_batchnorm(Branches()), find_unused_parameters=True, **options
    )
    for first, second in batches.split(2):
        whole.zero_grad(), part.zero_grad()
        with part.no_sync():
            part(first[rank], [rank]).backward()
        part(second[rank], [0]).backward()
        (
            whole(first.flatten(0, 1), range(size)).backward(),
            whole(second.flatten(0, 1), [0]).backward(),
        )
        torch.testing.assert_close(
            *[[x.grad for x in model.parameters()] for model in (part, whole)]
        )
        torch.testing.assert_close(part.module.state_dict(), whole.state_dict())

table = DistributedDataParallel(nn.Embedding(size + 1, 1, sparse=True))
table(torch.tensor([rank])).sum().backward()
assert table.module.weight.grad.indices().tolist() == [[*range(size)]]
torch.testing.assert_close(table.module.weight.grad.values(), torch.full((size, 1), 1 / size))

counter = DistributedDataParallel(nn.BatchNorm1d(1))
for _ in range(2):
    counter(torch.full((2, 1), 10.0 * (rank + 1))).sum().backward()
assert (
    abs(counter.module.running_mean.item() - (0.9 + rank + 1)) < 1e-9
)  # from rank 0's, which was 1
print("done", end=" ")
