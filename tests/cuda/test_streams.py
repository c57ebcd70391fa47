"""The order of work among streams and GPUs. The simulator fails any test in which it has a gap."""

import threading

import pytest

import rushlight as torch
from rushlight import cuda
from rushlight.cuda import _holding
from rushlight.utils.data import DataLoader, TensorDataset
from tests.oracle import table


@pytest.fixture
def side():
    return cuda.Stream()


@pytest.fixture
def two_gpus():
    if cuda.device_count() < 2:
        pytest.skip("needs two GPUs")


@pytest.fixture
def keep_busy(simulator):
    """Gives the current stream some milliseconds of work, so that a gap in the order shows."""

    def work():
        if not simulator:
            square = torch.ones(4096, 4096, device="cuda")
            for _ in range(8):
                square @ square

    return work


@table("""
    with side: y = x * 2
    cuda.synchronize(); y = x * 2; side.__enter__(); x.add_(1); side.__exit__()
    side.wait_stream(main); side.__enter__(); y = x * 2; side.__exit__(); del x
    torch.ones(9).pin_memory().cuda(non_blocking=True); _holding.held.clear()
""")
def test_the_simulator_finds_races(code, side, simulator):
    if not simulator:
        pytest.skip("tests the simulator")
    with simulator.ordering.races_found() as races:
        exec(
            code,
            names := globals()
            | {"side": side, "main": cuda.current_stream(), "x": torch.ones(9, device="cuda")},
        )
        cuda.synchronize()
    assert races, names.keys()


def test_events_and_pinned_memory(side, keep_busy):
    source = torch.arange(100_000.0).pin_memory()
    result = torch.empty(100_000, pin_memory=True)
    assert source.is_pinned() and result[1:].is_pinned() and not torch.ones(1).is_pinned()
    start, end = (cuda.Event(enable_timing=True) for _ in range(2))
    with cuda.stream(side):
        assert cuda.current_stream() == side != cuda.default_stream()
        start.record()
        keep_busy()
        doubled = source.to("cuda", non_blocking=True) * 2
        end.record()
    assert not end.query() and not side.query()
    cuda.current_stream().wait_stream(side)
    doubled.record_stream(cuda.current_stream())
    result.copy_(doubled, non_blocking=True)
    cuda.current_stream().synchronize()
    assert result.equal(source * 2) and end.query() and start.elapsed_time(end) >= 0
    assert cuda.current_stream() == cuda.default_stream()


def test_any_stream_may_read_a_blocking_upload(side, keep_busy):
    keep_busy()
    x = torch.arange(1000).cuda()
    with side:
        assert x.sum().item() == 499_500


def test_a_prefetched_batch_is_freed_without_waiting(side, keep_busy, simulator):
    rows = torch.arange(600.0).view(60, 10)
    total, main = torch.zeros((), device="cuda"), cuda.current_stream()
    waits = simulator and simulator.counts["synchronized"]
    for (batch,) in DataLoader(TensorDataset(rows), 6, pin_memory=True):
        assert batch.is_pinned()
        with side:
            batch = batch.cuda(non_blocking=True)
        main.wait_stream(side)
        batch.record_stream(main)
        keep_busy()
        total += batch.sum()
    assert waits == (simulator and simulator.counts["synchronized"])
    assert total.item() == rows.sum()
    del batch
    cuda.empty_cache()
    assert not _holding.held


@pytest.mark.parametrize("into_grad", [True, False])
def test_backward_runs_where_forward_did(side, keep_busy, into_grad):
    x = torch.linspace(0, 1, 50, device="cuda", requires_grad=True)
    main, seen = cuda.current_stream(), []
    shared = x * 2
    side.wait_stream(main)
    with side:
        branch = shared.sin().cos()
    branch.register_hook(lambda grad: seen.append(cuda.current_stream()) or keep_busy())
    shared.record_stream(side)
    main.wait_stream(side)
    branch.record_stream(main)
    loss = (branch * shared).sum()
    if into_grad:
        loss.backward()
    grad = x.grad if into_grad else torch.autograd.grad(loss, x)[0]
    assert seen == [side] and cuda.current_stream() == main
    twin = x.detach().cpu().requires_grad_()
    ((twin * 2).sin().cos() * twin * 2).sum().backward()
    torch.testing.assert_close(grad.cpu(), twin.grad)


def test_a_failed_backward_leaves_the_stream_as_it_was(side):
    with side:
        y = torch.ones(2, device="cuda", requires_grad=True) * 2
    y.register_hook(lambda grad: 1 / 0)
    cuda.current_stream().wait_stream(side)
    y.record_stream(cuda.current_stream())
    with pytest.raises(ZeroDivisionError):
        y.sum().backward()
    assert cuda.current_stream() == cuda.default_stream()


def test_copies_between_gpus_do_not_stop_the_host(two_gpus, simulator):
    waits = simulator and simulator.counts["synchronized"]
    x = torch.arange(1000.0, device="cuda:1", requires_grad=True)
    (x * 2).to(0).square().to(1).sum().backward()
    assert waits == (simulator and simulator.counts["synchronized"])
    assert x.grad.equal(x * 8)


def test_the_current_gpu_is_the_runtime_s(two_gpus):
    x, driver = torch.ones(3, device="cuda"), cuda._devices.driver()
    driver.select_device(1)
    try:
        assert torch.ones(3, device="cuda").device.index == cuda.current_device() == 1
        assert (x + x).tolist() == [2] * 3 and driver.selected_device() == 1
    finally:
        cuda.set_device(0)


def test_a_gpu_that_a_thread_never_used_stays_untouched(two_gpus):
    found = []

    def work():
        torch.ones(3, device="cuda:1").sum()
        found.extend([cuda._devices.driver().selected_device(), cuda.current_device()])
        found.append(torch.ones(3, device="cuda").sum().device.index)

    (thread := threading.Thread(target=work)).start()
    thread.join()
    assert found == [1, 0, 0]


def test_threads_transform_side_by_side():
    rows = torch.randn(4, 50, 1000, dtype=torch.cfloat)
    inputs, found = rows.cuda(), {}

    def work(number):
        found[number] = [torch.fft.fft(inputs[number]) for _ in range(5)][-1].cpu()

    threads = [threading.Thread(target=work, args=(number,)) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    expected = dict(enumerate(torch.fft.fft(rows)))
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-3)
