"""What a signal handler or a finalizer sees, and what is left when one raises."""

import gc

import pytest

import rushlight as torch
from tests.robustness.test_processes import survives

# Each takes several tenths of a second, and changes every element of x.
WRITES = ["x.igamma_(torch.tensor(4.0))", "torch.igamma(x, torch.tensor(4.0), out=x)"]
WRITES.append("x.view(2000, -1).addmm_(x.new_ones(2000, 900), x.new_ones(900, 2000))")
PRELUDE = """
        torch.set_num_threads(1)
        x = torch.full((4_000_000,), 5.0, dtype=torch.float64)
"""


@pytest.mark.parametrize("write", WRITES)
def test_a_handler_sees_no_half_written_tensor(write):
    assert survives(f"""{PRELUDE}
        spreads = []
        signal.signal(signal.SIGALRM, lambda *_: spreads.append((x[0] - x[-1]).abs().item()))
        signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
        {write}
        time.sleep(0.05)
        signal.setitimer(signal.ITIMER_REAL, 0)
        assert max(spreads) < 1e-9
    """)


@pytest.mark.parametrize("write", WRITES)
def test_autograd_hears_of_an_interrupted_write(write):
    assert survives(f"""{PRELUDE}
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.05)
            {write}
            time.sleep(5)
        except KeyboardInterrupt:
            assert (x._version > 0) == (x[0] != 5) and x[0] == x[-1]
    """)


def test_an_interrupted_write_enters_the_graph():
    assert survives("""
        torch.set_num_threads(1)
        weight = torch.ones(1500, 1500, requires_grad=True)
        x, ones = weight * 1, torch.ones(1500, 1500)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        try:
            signal.setitimer(signal.ITIMER_REAL, 0.03)
            x[:].addmm_(ones, ones, beta=3)
            time.sleep(5)
        except KeyboardInterrupt:
            x.sum().backward()
            assert weight.grad[0, 0] == (1 if x[0, 0] == 1 else 3)
    """)


def test_ctrl_c_ends_a_write_that_would_take_hours():
    assert survives("""
        x = torch.zeros(1)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            x.expand(2**46).masked_fill_(torch.tensor(True), 2)
        except KeyboardInterrupt:
            assert x._version == 1
        else:
            raise AssertionError
    """)


def test_a_refused_write_is_not_counted():
    x = torch.zeros(3)
    with pytest.raises(IndexError):
        x.index_put_((torch.tensor([0, 7]),), torch.ones(2))
    assert x._version == 0


def test_modes_come_back_wherever_a_handler_raises():
    assert survives("""
        x = torch.ones(3, requires_grad=True)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        for turn in range(1500):
            try:
                signal.setitimer(signal.ITIMER_REAL, 1e-4 + turn * 1e-7)
                while True:
                    x.sum().backward()
                    with torch.no_grad(), torch.inference_mode():
                        pass
            except KeyboardInterrupt:
                assert torch.is_grad_enabled() and not torch.is_inference_mode_enabled()
    """)


def test_a_handler_may_draw_amid_a_draw():
    assert survives("""
        drawn = [torch.rand(3)]
        signal.signal(signal.SIGALRM, lambda *_: drawn.append(torch.rand(3)))
        signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
        torch.randn(3 * 10**7, dtype=torch.float64), torch.randperm(10**7)
        signal.setitimer(signal.ITIMER_REAL, 0)
        assert len(drawn) > 1
    """)


@pytest.mark.parametrize("meddle", [lambda: torch.manual_seed(0), lambda: torch.rand(2)])
def test_what_a_finalizer_does_amid_an_operator_is_not_repeated(meddle):
    class Garbage:
        def __init__(self):
            self.cycle = self

        def __del__(self):
            meddle()

    thresholds = gc.get_threshold()
    for delay in range(1, 30):
        torch._core.forget_recordings()
        x = torch.ones(7, 9)
        gc.collect(0)
        Garbage()
        gc.set_threshold(gc.get_count()[0] + delay)
        x.var(0)
        gc.set_threshold(*thresholds)
        gc.collect(1)
        state = torch.manual_seed(1).get_state()
        x.var(0)
        assert torch.equal(torch.get_rng_state(), state)
