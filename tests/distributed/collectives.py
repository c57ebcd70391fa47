"""Run by each rank: every collective, against values that can be worked out alone."""

import functools
import itertools
import operator
import os

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
rank, size = dist.get_rank(), dist.get_world_size()
ranks, last, following, previous = range(size), size - 1, (rank + 1) % size, (rank - 1) % size
assert [os.environ[name] for name in ("RANK", "LOCAL_RANK", "WORLD_SIZE")] == [
    str(n) for n in (rank, rank, size)
]
NAMES = """bool uint8 int8 int16 int32 int64 uint16 uint32 uint64 float16 bfloat16 float32 float64
    complex64 complex128"""
COMBINE = {
    "SUM": operator.add,
    "PRODUCT": operator.mul,
    "MIN": torch.minimum,
    "MAX": torch.maximum,
    "BAND": operator.and_,
    "BOR": operator.or_,
    "BXOR": operator.xor,
}


def check(found, wanted):
    torch.testing.assert_close(found, wanted, rtol=0, atol=0)


def check_collectives(dtype, is_strided, async_op):
    def of(owner, part=0):
        values = ((torch.arange(6).view(2, 3) + owner + 2 * part) % 4).to(dtype)
        return torch.stack([values.T, values.T], 2)[..., 0].T if is_strided else values

    def blanks():
        return [of(7) for _ in ranks]

    def run(collective, *args):
        if work := collective(*args, async_op=async_op):
            assert work.wait() and work.is_completed()
        return args[0]

    everyone, own_parts, addressed = (
        [of(r) for r in ranks],
        [of(rank, r) for r in ranks],
        [of(r, rank) for r in ranks],
    )
    check(run(dist.broadcast, of(rank), last), of(last))
    for name, combine in COMBINE.items():
        if (name[0] == "B" and (dtype.is_floating_point or dtype.is_complex)) or (
            name[0] == "M" and dtype.is_complex
        ):
            continue
        op, total = dist.ReduceOp[name], functools.reduce(combine, everyone)
        check(run(dist.all_reduce, of(rank), op), total)
        check(run(dist.reduce, of(rank), last, op), total if rank == last else of(rank))
        check(run(dist.reduce_scatter, of(7), own_parts, op), functools.reduce(combine, addressed))
    if dtype.is_floating_point:
        check(run(dist.all_reduce, of(rank), dist.ReduceOp.AVG), sum(everyone) / size)
    check(
        run(dist.reduce_scatter_tensor, of(7), torch.cat(own_parts)),
        functools.reduce(operator.add, addressed),
    )
    check(run(dist.all_gather, blanks(), of(rank)), everyone)
    check(run(dist.all_gather_into_tensor, torch.stack(blanks()), of(rank)), torch.stack(everyone))
    run(dist.gather, of(rank), gathered := blanks() if rank == last else None, last)
    check(gathered, everyone if rank == last else None)
    check(run(dist.scatter, of(7), own_parts if rank == last else None, last), of(last, rank))
    check(run(dist.all_to_all, blanks(), own_parts), addressed)
    check(
        run(dist.all_to_all_single, torch.cat(blanks()), torch.cat(own_parts)), torch.cat(addressed)
    )
    transfers = [
        dist.P2POp(dist.isend, of(rank), following),
        dist.P2POp(dist.irecv, received := of(7), previous),
    ]
    assert all(work.wait() for work in dist.batch_isend_irecv(transfers))
    check(received, of(previous))


for name, (is_strided, async_op) in itertools.product(
    NAMES.split(), [(False, False), (True, True)]
):
    check_collectives(getattr(torch, name), is_strided, async_op)
dist._work._MOST_BYTES = dist._work._REDUCED_BYTES = 16  # as if every message were huge
check_collectives(torch.float64, False, True)

uneven = torch.empty(sum(ranks))
dist.all_to_all_single(uneven, torch.full((rank * size,), float(rank)), list(ranks), [rank] * size)
assert uneven.tolist() == [r for r in ranks for _ in range(r)]

dist.all_gather_object(objects := [None] * size, "x" * rank)
assert objects == ["x" * r for r in ranks]
dist.gather_object({rank}, objects if rank == last else None, last)
assert rank != last or objects == [{r} for r in ranks]
dist.broadcast_object_list(objects := [rank, torch.ones(rank)], last)
check(objects, [last, torch.ones(last)])
dist.scatter_object_list(objects, [[r] * r for r in ranks] if rank == 0 else None)
assert objects[0] == [rank] * rank

if rank == last > 0:
    dist.send_object_list(["a", "b"], 0), dist.send(torch.arange(9), 0, tag=5)
elif rank == 0 < last:
    assert (
        dist.recv_object_list(objects)
        == dist.recv(received := torch.empty(9, dtype=int), tag=5)
        == last
    )
    assert objects == ["a", "b"] and received.tolist() == list(range(9))

ends = dist.new_group(sorted({0, last}))
if rank in (0, last):
    dist.broadcast(value := torch.tensor(rank), last, ends)
    assert value == last == dist.get_global_rank(ends, dist.get_world_size(ends) - 1)
else:
    assert dist.get_rank(ends) == -1
reverse = dist.new_group(ranks[::-1], sort_ranks=False)
dist.broadcast(value := torch.tensor(rank), group=reverse, group_src=0)
assert (value, dist.get_rank(reverse)) == (last, last - rank)
dist.barrier()
dist.destroy_process_group()
print("done", end=" ")
