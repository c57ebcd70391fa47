"""Calls from several threads, calls that nobody waits for, and the order of floats."""

import threading
import time

import torch
import torch.distributed as dist

dist.init_process_group()
rank, size = dist.get_rank(), dist.get_world_size()
nan, inf = float("nan"), float("inf")

for dtype in (torch.bfloat16, torch.float32, torch.float64):
    rows = [[nan, 1, -inf, -2, -0.0], [1, nan, inf, -3, 0.0], [0, 0, 0, -2.5, 0.0]][:size]
    table = torch.tensor(rows, dtype=dtype)
    for op, wanted in ((dist.ReduceOp.MAX, table.amax(0)), (dist.ReduceOp.MIN, table.amin(0))):
        dist.all_reduce(x := table[rank].clone(), op)
        torch.testing.assert_close(x, wanted, rtol=0, atol=0, equal_nan=True)
        dist.reduce(x := table[rank].clone(), 1, op)
        torch.testing.assert_close(x, wanted if rank == 1 else table[rank], equal_nan=True)

totals = []


def reduce_often(group, length, turns):
    for turn in range(turns):
        x = torch.ones(length, dtype=torch.bfloat16)
        if work := dist.all_reduce(x, group=group, async_op=turn % 2 == 0):
            work.wait()
        totals.append(x[-1].item())


groups = dist.new_group(), dist.new_group()
(thread := threading.Thread(target=reduce_often, args=(groups[0], 1, 100))).start()
reduce_often(groups[1], 1_000_000, 6)
thread.join()
assert totals == [size] * 106

# Rank 0 makes no call until its data has arrived.
work = dist.all_reduce(x := torch.ones(3_000_000), async_op=True)
while rank == 0 and x.min() < size:
    time.sleep(0.01)
work.wait()

# A call that is refused, or fails, troubles no other.
for tag in (2**31 - 1, -1):
    try:
        dist.recv(x, tag=tag)
    except dist.DistError as error:
        assert f"tag={tag}" in str(error)
    else:
        raise AssertionError(tag)
work = dist.irecv(torch.ones(3), (rank - 1) % size)
dist.send(torch.ones(2), (rank + 1) % size)
for _ in range(2):
    dist.barrier()
    try:
        work.wait()
    except dist.DistError as error:
        assert "expected 12 bytes" in str(error)
    else:
        raise AssertionError("the message was too short")
print("done")
