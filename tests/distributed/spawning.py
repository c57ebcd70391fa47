"""Starts its own ranks: spawning.py START_METHOD INIT_METHOD [fail]"""

import sys

import torch
import torch.distributed as dist
import torch.distributed.nn.functional as collective
import torch.multiprocessing as mp


def work(rank, init_method, fails):
    dist.init_process_group("mpi", init_method, rank=rank, world_size=3)
    if fails and rank == 2:
        raise KeyError("the cause")
    x = torch.full((2,), rank + 1.0, requires_grad=True)
    parts = collective.all_gather(x)
    loss = (rank + 1) * parts[1] + collective.all_reduce(x * x) + collective.broadcast(x, 2)
    loss.sum().backward()
    assert [part[0] for part in parts] == [1, 2, 3]
    assert x.grad[0] == 6 * (rank == 1) + 6 * (rank + 1) + 3 * (rank == 2)
    dist.destroy_process_group()
    dist.init_process_group("mpi", init_method, rank=rank, world_size=3)
    dist.barrier()
    print("done", flush=True)


if __name__ == "__main__":
    mp.start_processes(work, (sys.argv[2], "fail" in sys.argv), 3, start_method=sys.argv[1])
