"""Datasets, samplers and the DataLoader, with its workers."""

import multiprocessing
import os
import random
import signal
import time
from collections import namedtuple

import numpy as np
import pytest

import rushlight
from rushlight.utils import data
from tests.oracle import agrees, compared, refuses, table
from tests.processes import python

pytestmark = pytest.mark.filterwarnings("ignore")
PRELUDE = (
    "d = torch.utils.data; L = d.DataLoader; t = d.TensorDataset(floats(11, 2), ints(5, 11)); "
)


@table("""
    list(L(t, 4, True)), len(L(t, 4)), torch.rand(1)
    list(L(t, 4, True, drop_last=True, num_workers=2)), torch.rand(1)
    g = torch.Generator().manual_seed(3); [list(L(t, 5, True, generator=g)) for _ in "ab"]
    loader = L(t, 3, True, num_workers=2, persistent_workers=True); next(iter(loader)), list(loader), list(loader)
    list(L(t, None)), list(L(t, batch_sampler=[[1, 0], [-1]], collate_fn=len))
    [list(L(part, 3)) for part in d.random_split(t, [0.5, 0.3, 0.2])]
    list(L(d.StackDataset(a=t, b=range(11)), 6)), (t + d.Subset(t, [3, 1]))[-1]
    list(d.RandomSampler(t, True, 70)), list(d.RandomSampler(t, False, 25)), list(d.SubsetRandomSampler([4, 7, 9]))
    list(d.WeightedRandomSampler([1, 5, 2], 9)), list(d.WeightedRandomSampler([1, 5, 2], 2, False))
    [list(d.DistributedSampler(t, 3, rank, seed=5, drop_last=rank > 1)) for rank in range(3)]
    list(d.DistributedSampler(range(2), 7, 5, False))
    d.default_collate([{"a": (1, 2.5, True), "b": np.ones(2, "f"), "c": np.int8(3), "d": "text"}] * 2)
    d.default_convert([np.ones(2), {"a": np.float32(2)}, "text", 3])
    index = torch.tensor(-1); d.ConcatDataset([[1, 2], [3]])[index], index
""")
def test_agrees(code):
    agrees(PRELUDE + code)


@table("""
    L(t, 0)
    iter(L(t, timeout=1))
    L(t, shuffle=True, sampler=[0])
    L(t, persistent_workers=True)
    d.default_collate([None])
    d.default_collate([[1], [1, 2]])
    d.random_split(t, [3, 3])
    d.random_split(t, [5.5, 6.5])
    d.TensorDataset(floats(2), floats(3))
""")
def test_refuses(code):
    refuses(PRELUDE + code)


Draws = namedtuple("Draws", "worker python numpy tensor")


@compared
def test_streams_and_the_workers_seeds(torch):
    class Stream(torch.utils.data.IterableDataset):
        def __iter__(self):
            info = torch.utils.data.get_worker_info()
            for _ in range(3 + 4 * info.id):
                yield Draws(info.seed, random.random(), np.random.rand(), torch.rand(2))

    return list(torch.utils.data.DataLoader(Stream() + Stream(), 2, num_workers=3))


class Faulty(data.Dataset):
    def __init__(self, fault):
        self.fault = fault

    def __len__(self):
        return 50

    def __getitem__(self, index):
        return self.fault() if index == 3 else rushlight.full((300_000,), index)


@pytest.mark.parametrize(
    ("fault", "error", "words"),
    [
        (lambda: {}["absent"], KeyError, "(?s)absent.*worker process 1.*__getitem__"),
        (lambda: os._exit(3), RuntimeError, "worker 1 .* status 3"),
        (lambda: os.kill(os.getpid(), signal.SIGKILL), RuntimeError, "worker 1 .* SIGKILL"),
        (lambda: time.sleep(60), RuntimeError, "timed out"),
    ],
)
def test_a_faulty_worker_surfaces_and_leaves_nothing(fault, error, words):
    before = set(multiprocessing.active_children())
    with pytest.raises(error, match=words):
        list(data.DataLoader(Faulty(fault), num_workers=2, timeout=3 if "timed" in words else 0))
    assert set(multiprocessing.active_children()) <= before
    files = [os.path.realpath(f"/proc/self/fd/{name}") for name in os.listdir("/proc/self/fd")]
    assert not [name for name in files if "memfd:rushlight" in name]


@compared
def test_an_epoch_goes_on_after_a_sample_raises(torch):
    loader = torch.utils.data.DataLoader(range(5), num_workers=2, collate_fn=lambda b: 6 // b[0])
    batches = iter(loader)
    with pytest.raises(ZeroDivisionError):
        next(batches)
    return list(batches)


def test_an_epoch_does_not_seem_to_end_when_a_worker_dies():
    batches = iter(data.DataLoader(Faulty(lambda: os._exit(3)), num_workers=2))
    for words in ("status 3", "earlier fault"):
        with pytest.raises(RuntimeError, match=words):
            list(batches)


def test_workers_stop_when_their_iterator_is_dropped():
    before = set(multiprocessing.active_children())
    batches = iter(data.DataLoader(Faulty(int), num_workers=2, in_order=False))
    assert next(batches).unique().item() in (0, 1, 2)
    del batches
    assert set(multiprocessing.active_children()) <= before


def test_spawn_says_how_a_process_ended():
    code = """
import os, rushlight.multiprocessing as mp
try:
    mp.spawn(lambda index: os.kill(os.getpid(), 9 * index), nprocs=2, start_method="fork")
except mp.ProcessExitedException as error:
    print(error.error_index, error.exit_code, error.signal_name)
"""
    assert python("-c", code).stdout.split() == ["1", "-9", "SIGKILL"]


@pytest.mark.parametrize("method", ["spawn", "forkserver", "fork"])
def test_processes_under_the_launcher(method, tmp_path):
    (tmp_path / "train.py").write_text(f"""
import torch
import torch.multiprocessing as mp
from torch.utils.data import DataLoader, Dataset

class Squares(Dataset):
    __len__ = lambda self: 6
    __getitem__ = lambda self, index: (torch.tensor(index) ** 2, torch.__spec__.name)

def bump(rank, total):
    total[rank] += rank + 1

if __name__ == "__main__":
    for squares, names in DataLoader(Squares(), 3, num_workers=2, multiprocessing_context="{method}"):
        print(squares.tolist(), names[0])
    total = torch.zeros(3)
    view = total[1:]
    mp.spawn(bump, (total.share_memory_(),), 2, start_method="{method}")
    print(view.tolist(), view.is_shared())
""")
    done = python("-m", "rushlight", tmp_path / "train.py")
    assert done.stdout.splitlines() == [
        "[0, 1, 4] rushlight",
        "[9, 16, 25] rushlight",
        "[2.0, 0.0] True",
    ], done.stderr
