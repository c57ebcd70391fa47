"""State that threads share, and LAPACK among threads, forks and limits."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import rushlight as torch
from tests.robustness.test_processes import survives, unsanitized


def in_threads(count, work):
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(lambda _: work(), range(count)))


@pytest.mark.parametrize("is_leaf", [True, False])
def test_every_threads_gradient_arrives(is_leaf):
    for _ in range(5):
        weight = torch.zeros(300_000, requires_grad=True)
        shared = weight if is_leaf else weight.clone()
        shared.retain_grad()
        in_threads(4, lambda x=shared: [(x * 1).sum().backward() for _ in range(10)])
        assert shared.grad.unique().tolist() == weight.grad.unique().tolist() == [40]


def test_threads_draw_each_number_once():
    torch.manual_seed(0)
    alone = torch.rand(4 * 50_000, dtype=torch.float64)
    torch.manual_seed(0)
    together = torch.cat(in_threads(4, lambda: torch.rand(50_000, dtype=torch.float64)))
    assert torch.equal(together.sort().values, alone.sort().values)


def test_a_mode_is_the_threads_own():
    context = torch.no_grad()

    def work():
        with context:
            inside = torch.is_grad_enabled()
        return inside, torch.is_grad_enabled()

    with context:
        assert in_threads(3, work) == [(False, True)] * 3
        assert not torch.is_grad_enabled()


@unsanitized
def test_fork_beside_lapack():
    assert survives("""
        matrix, done = torch.randn(300, 300), threading.Event()
        def factor():
            while not done.is_set():
                torch.linalg.inv(matrix)
        torch.linalg.inv(matrix)
        (worker := threading.Thread(target=factor)).start()
        for _ in range(15):
            time.sleep(0.01)
            if (child := os.fork()) == 0:
                os._exit(int(torch.linalg.det(torch.eye(200)) != 1))
            assert os.waitpid(child, 0)[1] == 0
        done.set()
    """)


@unsanitized
@pytest.mark.parametrize("kilobytes", [512, 2048])
def test_lapack_on_a_small_stack(kilobytes):
    assert survives(f"""
        from concurrent.futures import ThreadPoolExecutor
        threading.stack_size({kilobytes} << 10)
        with ThreadPoolExecutor(1) as pool:
            for name in "inv det cholesky qr svd eigh eig pinv".split():
                for shape in (300, 300), (8, 120, 120):
                    matrices = torch.eye(shape[-1]).expand(shape)
                    pool.submit(getattr(torch.linalg, name), matrices).result()
    """)


@unsanitized
@pytest.mark.parametrize("is_loaded", [False, True])
@pytest.mark.parametrize("megabytes", [16, 70, 150, 400])
def test_lapack_short_of_memory(is_loaded, megabytes):
    assert survives(f"""
        import resource
        matrices, invert = torch.eye(300).expand(8, 300, 300), torch.linalg.inv
        if {is_loaded}:
            invert(torch.eye(2))
        most = int(open("/proc/self/statm").read().split()[0]) * 4096 + ({megabytes} << 20)
        resource.setrlimit(resource.RLIMIT_AS, (most, most))
        for given in matrices[0], matrices:
            try:
                assert torch.equal(invert(given), given)
            except (RuntimeError, MemoryError):
                assert {megabytes} < 400
    """)


QUOTAS = [
    ("0::/a/b", {"a/cpu.max": "250000 100000", "a/b/cpu.max": "max 100000"}, 3),
    ("0::/a/b", {"cpu.max": "400000 100000", "a/b/cpu.max": "50000 100000"}, 1),
    ("0::/outside", {"cpu.max": "200000 100000"}, 2),
    (
        "5:cpuset:/x\n4:cpu,cpuacct:/a\n",
        {f"cpu/{name}/cpu.cfs_period_us": "10" for name in "ax"}
        | {"cpu/a/cpu.cfs_quota_us": "70", "cpu/x/cpu.cfs_quota_us": "10"},
        7,
    ),
]


@unsanitized
def test_the_quota_of_every_enclosing_cgroup_counts(tmp_path):
    source = """#include "cpu/quota.h"
        int main(int, char** given) { return int(rl::cores_in_quota(given[1], given[2])); }"""
    headers, program = Path(__file__).parents[2] / "csrc", tmp_path / "quota"
    compiler = [os.environ.get("CXX", "c++"), "-std=c++20", f"-I{headers}", "-xc++", "-"]
    subprocess.run([*compiler, "-o", program], input=source, text=True, check=True)
    for number, (membership, files, cores) in enumerate(QUOTAS):
        mount = tmp_path / str(number)
        for name, text in {"membership": membership, **files}.items():
            (mount / name).parent.mkdir(parents=True, exist_ok=True)
            (mount / name).write_text(text)
        assert subprocess.run([program, mount / "membership", mount]).returncode == cores
