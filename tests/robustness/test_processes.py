"""Signals, threads, forks, exits and exhausted memory, each in a process of its own."""

import os
import textwrap

import pytest

from tests.processes import printed_by

unsanitized = pytest.mark.skipif("ASAN_OPTIONS" in os.environ, reason="needs the real allocator")


def survives(code):
    prelude = "import os, signal, threading, time, rushlight as torch\ntorch.set_num_threads(3)\n"
    return printed_by(prelude + textwrap.dedent(code) + "\nprint('alive')").endswith("alive")


# Each would take hours.
@pytest.mark.parametrize(
    "work",
    [
        "x.expand(2**46).sum()",
        "x.expand(2**23, 2**23).amax()",
        "x.expand(2**46).argmax()",
        "x.expand(2**46).var()",
        "x.expand(4, 2**45) @ x.expand(2**45, 4)",
        "x.expand(2**46).norm()",
    ],
)
def test_ctrl_c_stops_a_kernel(work):
    assert survives(f"""
        x = torch.ones(1)
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            {work}
        except KeyboardInterrupt:
            assert torch.ones(10**6).sum() == 10**6
        else:
            raise AssertionError
    """)


def test_a_signal_handler_may_compute_in_the_middle_of_a_kernel():
    assert survives("""
        handled = []
        def handler(*_):
            handled.append(torch.full((300, 300), 3, dtype=torch.int8).T.sum(0).sum().item())
        signal.signal(signal.SIGALRM, handler)
        signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
        sums = torch.ones(1, 64, dtype=torch.int8).expand(2**24, 64).sum(0)
        signal.setitimer(signal.ITIMER_REAL, 0)
        assert sums.tolist() == [2**24] * 64 and set(handled) == {270_000}
    """)


def test_one_thread_resizes_what_another_computes_on():
    assert survives("""
        x, deadline = torch.rand(400, 400), time.time() + 1
        def repeat(*steps):
            while time.time() < deadline:
                for step in steps:
                    try:
                        step()
                    except (RuntimeError, IndexError):
                        pass
        work = lambda: x @ x, lambda: x.sort(), lambda: x[x > 0.5], lambda: x.mul_(1), x.nonzero
        threads = [threading.Thread(target=repeat, args=work) for _ in range(2)]
        for thread in threads:
            thread.start()
        repeat(lambda: x.untyped_storage().resize_(0), lambda: x.set_(torch.rand(400, 400)),
               lambda: x.resize_(500, 500), lambda: time.sleep(0.001), lambda: x.resize_(2))
        for thread in threads:
            thread.join()
    """)


def test_one_thread_rewrites_the_indices_that_another_reads():
    assert survives("""
        x, index, deadline = torch.rand(10**5), torch.zeros(10**5).long(), time.time() + 1.5
        def rewrite():
            while time.time() < deadline:
                index.fill_(2**40).fill_(0)
        threading.Thread(target=rewrite).start()
        while time.time() < deadline:
            for step in (lambda: x[index], lambda: x.gather(0, index), lambda: x[index > 0],
                         lambda: x.scatter_add(0, index, x), lambda: x.index_put((index,), x),
                         lambda: index.nonzero(), lambda: index.sort(), lambda: index.unique(),
                         lambda: x.index_select(0, index), lambda: index.median()):
                try:
                    step()
                except (RuntimeError, IndexError):
                    pass
    """)


@unsanitized
def test_fork_during_a_kernel():
    assert survives("""
        x = torch.rand(300, 300)
        def work():
            while True:
                (x @ x).sort()
        threading.Thread(target=work, daemon=True).start()
        for _ in range(20):
            if (child := os.fork()) == 0:
                os._exit(int((torch.ones(300, 300) @ torch.ones(300, 300)).amin() != 300))
            assert os.waitpid(child, 0)[1] == 0
    """)


def test_exit_with_threads_at_work():
    assert survives("""
        x = torch.rand(300, 300, requires_grad=True)
        def work():
            while True:
                (x @ x).exp().sum().backward()
        for _ in range(3):
            threading.Thread(target=work, daemon=True).start()
        time.sleep(0.2)
    """)


@unsanitized
def test_a_failed_allocation_raises():
    assert survives("""
        import resource
        x = torch.rand(10**7)
        x.sum()
        most = int(open("/proc/self/statm").read().split()[0]) * 4096 + 10**7
        resource.setrlimit(resource.RLIMIT_AS, (most, most))
        for step in x.sort, x.exp, x.tolist, x.nonzero, x.unique:
            try:
                step()
            except (RuntimeError, MemoryError):
                continue
            raise AssertionError(step)
        assert x.sum() > 0
    """)


@unsanitized
def test_more_elements_than_an_int32_counts():
    assert survives("""
        n = 2**31 + 70
        x = torch.zeros(n, dtype=torch.int8)
        x[-3], x[torch.tensor([2**31 + 1])] = 7, 2
        assert x.sum() == 9 and x.argmax() == n - 3 and x.count_nonzero() == 2
        assert x.nonzero().tolist() == [[2**31 + 1], [n - 3]]
        assert x.view(2, -1).sum(1).tolist() == [0, 9] and x.take(torch.tensor(n - 3)) == 7
        assert x.add_(1)[n - 3] == 8 and x.flip(0)[2] == 8
    """)
