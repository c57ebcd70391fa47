"""A DataLoader never hangs, and gives each sample once in a pass."""

import copy
import multiprocessing
import os
import threading
import time

import pytest

import rushlight
from rushlight.utils.data import BatchSampler, DataLoader, IterableDataset, _transport
from tests.processes import printed_by

pytestmark = pytest.mark.filterwarnings("ignore")


def samples(batches):
    return rushlight.cat(list(batches)).tolist()


def persistent(dataset, **options):
    return DataLoader(dataset, 2, num_workers=2, persistent_workers=True, timeout=60, **options)


class Rewinding(IterableDataset):
    """It starts again after its end, and whenever it is asked for an iterator."""

    def __iter__(self):
        self.place = 0
        return self

    def __next__(self):
        self.place = (self.place + 1) % 6
        if self.place == 0:
            raise StopIteration
        return self.place


@pytest.mark.parametrize("workers", [0, 1])
@pytest.mark.parametrize("batch_size", [None, 2, 5])
@pytest.mark.parametrize("role", ["dataset", "sampler"])
def test_what_rewinds_itself_is_read_once(role, batch_size, workers):
    options = {"dataset": range(9), role: Rewinding()}
    batches = iter(DataLoader(**options, batch_size=batch_size, num_workers=workers))
    found = [rushlight.as_tensor(batch).view(-1) for _, batch in zip(range(9), batches)]
    assert samples(found) == [1, 2, 3, 4, 5] and next(batches, None) is None


def test_a_batch_sampler_reads_its_sampler_once():
    assert [x for _, x in zip(range(9), BatchSampler(Rewinding(), 3, False))] == [[1, 2, 3], [4, 5]]


def test_iterators_that_share_persistent_workers_are_each_whole():
    loader, outer = persistent(range(20)), []
    for batch in loader:
        outer.append(batch)
        assert next(iter(loader)).tolist() == [0, 1]
    assert samples(outer) == list(range(20))
    assert [samples(side) for side in zip(*zip(loader, loader))] == [list(range(20))] * 2


def test_threads_that_share_persistent_workers():
    list(loader := persistent(range(100)))
    found = []
    threads = [threading.Thread(target=lambda: found.append(samples(loader))) for _ in range(3)]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    assert found == [list(range(100))] * 3


def test_a_stream_that_a_later_iterator_restarted_says_so():
    loader = persistent(Rewinding())
    earlier, later = iter(loader), iter(loader)
    with pytest.raises(RuntimeError, match="later iterator"):
        next(earlier)
    assert sorted(samples(later)) == sorted([1, 2, 3, 4, 5] * 2)


def test_a_copy_of_a_loader_and_a_forked_process_start_workers_of_their_own():
    list(loader := persistent(range(8)))
    child = multiprocessing.get_context("fork").Process(
        target=lambda: os._exit(len(samples(loader)))
    )
    child.start()
    child.join()
    assert child.exitcode == 8 and samples(copy.deepcopy(loader)) == samples(loader)


def test_deep_prefetch():
    loader = DataLoader(range(300_000), 500, num_workers=1, prefetch_factor=600, timeout=60)
    assert samples(loader) == list(range(300_000))


def test_the_timeout_holds_while_tasks_wait_to_be_sent():
    loader = DataLoader(
        range(10**6), 200_000, num_workers=1, timeout=0.2, collate_fn=lambda _: time.sleep(600)
    )
    with pytest.raises(RuntimeError, match="timed out"):
        list(loader)


@pytest.mark.parametrize("step", ["packed_task", "receive_answer", "unpack"])
def test_the_pass_after_ctrl_c_is_whole(step, monkeypatch):
    def interrupted(*arguments):
        original(*arguments)
        raise KeyboardInterrupt

    loader, original = persistent(range(40)), getattr(_transport, step)
    batches = iter(loader)
    with monkeypatch.context() as patches, pytest.raises(KeyboardInterrupt):
        patches.setattr(_transport, step, interrupted)
        list(batches)
    with pytest.raises(RuntimeError, match="earlier fault"):
        list(batches)
    assert samples(loader) == list(range(40))


def test_a_worker_that_died_between_passes_is_replaced():
    before = set(multiprocessing.active_children())
    list(loader := persistent(range(8)))
    (worker := (set(multiprocessing.active_children()) - before).pop()).kill()
    worker.join()
    assert samples(loader) == list(range(8))


def test_a_pass_goes_on_after_ctrl_c_in_a_wait():
    code = """
import os, signal, time, rushlight
def collate(batch):
    if batch == [0]:
        time.sleep(0.5), os.kill(os.getppid(), signal.SIGINT), time.sleep(0.5)
    return batch[0]
signal.signal(signal.SIGINT, signal.default_int_handler)
batches = iter(rushlight.utils.data.DataLoader(range(4), num_workers=1, collate_fn=collate))
try:
    next(batches)
except KeyboardInterrupt:
    print(list(batches))
"""
    assert printed_by(code) == "[0, 1, 2, 3]"


class Unreadable:
    def __reduce__(self):
        return int, ("not a number",)


def test_a_batch_that_cannot_be_unpickled_is_not_waited_for():
    batches = iter(DataLoader(range(4), num_workers=1, collate_fn=lambda _: Unreadable()))
    for error in (ValueError, RuntimeError):
        with pytest.raises(error):
            next(batches)


def test_leaving_a_loop_lets_a_worker_finish_its_batch(tmp_path):
    def collate(batch):
        (tmp_path / f"started {batch}").touch()
        time.sleep(batch[0] * 0.3)
        (tmp_path / f"ended {batch}").touch()

    for _ in DataLoader(range(9), num_workers=1, collate_fn=collate, prefetch_factor=4):
        while not (tmp_path / "started [1]").exists():
            time.sleep(0.01)
        break
    assert len(list(tmp_path.glob("started*"))) == len(list(tmp_path.glob("ended*"))) < 5


def test_a_worker_has_numpy_from_its_parent_and_not_its_handler_of_sigterm():
    code = """
import signal, sys, rushlight
signal.signal(signal.SIGTERM, print)
ask = lambda _: signal.getsignal(signal.SIGTERM) == signal.SIG_DFL
print(*rushlight.utils.data.DataLoader([0], num_workers=1, collate_fn=ask), "numpy" in sys.modules)
"""
    assert printed_by(code) == "True True"


@pytest.mark.parametrize(
    "start",
    [
        "batches = iter(rushlight.utils.data.DataLoader(range(9999), num_workers=2, "
        "prefetch_factor=999))",
        "rushlight.multiprocessing.spawn(lambda _: time.sleep(999), (), 2, False, False, 'fork')",
    ],
    ids=["workers that wait to send", "spawn"],
)
def test_children_end_with_a_parent_that_is_killed(start):
    """They hold its output open, so one that stayed would outlast the limit on tests' processes."""
    handler = "signal.signal(signal.SIGINT, signal.default_int_handler)"
    code = (
        f"import os, signal, time, rushlight; {handler}; {start}; print(1, flush=True); os._exit(0)"
    )
    assert printed_by(code) == "1"


def test_spawn_lets_the_other_processes_save_their_work():
    code = """
import os, pickle, signal, sys, time, rushlight.multiprocessing as mp
def work(index, gate):
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(print("saved")))
    gate.wait()
    time.sleep(999) if index else {}["\\N{SNOWMAN}" * 50_000]
try:
    mp.spawn(work, (mp.get_context("fork").Barrier(2),), 2, start_method="fork")
except mp.ProcessRaisedException as error:
    print(pickle.loads(pickle.dumps(error)).error_index)
"""
    assert printed_by(code).split() == ["saved", "0"]
