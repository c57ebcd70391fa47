"""Real ranks on this host, started by mpiexec."""

import re
import sys
from pathlib import Path

import pytest
import torch

import rushlight
from tests.processes import python

HERE = Path(__file__).parent
EXAMPLE = HERE.parents[1] / "examples" / "data_parallel.py"
START = "import datetime, os, sys, time, torch, torch.distributed as dist; "
JOINED = (
    START
    + "dist.init_process_group(timeout=datetime.timedelta(seconds=TIMEOUT)); "
    + "rank = dist.get_rank(); "
)


def ranks(count, *arguments, **options):
    launcher = [Path(sys.executable).with_name("mpiexec"), "-n", count] if count else []
    return python("-m", "rushlight", *arguments, launcher=launcher, **options)


@pytest.mark.parametrize("count", [None, 2, 3])
@pytest.mark.parametrize("script", ["collectives.py", "gradients.py"])
def test_values(script, count):
    alone = {} if count else {"RANK": "0", "LOCAL_RANK": "0", "WORLD_SIZE": "1"}
    done = ranks(count, HERE / script, env=alone)
    assert (done.returncode, done.stdout.count("done")) == (0, count or 1), done.stderr
    assert done.stderr.count("UserWarning: the back end 'gloo' runs on MPI") == (
        script == "collectives.py"
    )


@pytest.mark.parametrize("count", [2, 3])
def test_threads(count):
    done = ranks(count, HERE / "threads.py")
    assert (done.returncode, done.stdout.count("done")) == (0, count), done.stderr


def test_cuda_tensors(tmp_path):
    done = ranks(2, HERE / "simulated_gpu.py", env={"RUSHLIGHT_CACHE": str(tmp_path)})
    assert (done.returncode, done.stdout.count("done")) == (0, 2), done.stderr


def test_any_number_of_ranks_reaches_pytorchs_weights(tmp_path):
    alone = {"RANK": "0", "WORLD_SIZE": "1", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": "0"}
    assert (done := python(EXAMPLE, cwd=tmp_path, env=alone)).returncode == 0, done.stderr
    wanted = torch.load(tmp_path / "model.pt")
    for count in (None, 2, 3):
        (tmp_path / "model.pt").unlink()
        assert (done := ranks(count, EXAMPLE, cwd=tmp_path)).returncode == 0, done.stderr
        torch.testing.assert_close(torch.load(tmp_path / "model.pt"), wanted, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("rank and {}['absent']; dist.barrier()", "Traceback.*KeyError: 'absent'"),
        ("rank and sys.exit(3); dist.barrier()", ""),
        ("rank and os.kill(os.getpid(), 9); dist.barrier()", ""),
        (
            "torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 2 + rank))",
            r"rank 1 has 'weight' of .*\[3, 2\] where rank 0 has .*\[2, 2\]",
        ),
        (
            "m = torch.nn.Linear(2, 2); m.spare = torch.nn.PReLU(); "
            "torch.nn.parallel.DistributedDataParallel(m)(torch.ones(2)).sum().backward()",
            "spare.weight.*find_unused",
        ),
        (
            "dist.send(torch.ones(2), 0) if rank else dist.recv(torch.ones(3)); dist.barrier()",
            "expected 12 bytes, and got 8",
        ),
        (
            "dist.send(torch.ones(3), 0) if rank else dist.recv(torch.ones(2)); dist.barrier()",
            "differ in size",
        ),
    ],
)
def test_a_fault_ends_the_job(code, words):
    """Were the other rank left waiting, the run would outlast the limit on tests' processes."""
    done = ranks(2, "-c", JOINED.replace("TIMEOUT", "9999") + code)
    assert done.returncode != 0 and re.search(f"(?s){words}", done.stderr), done.stderr


@pytest.mark.parametrize("call", ["barrier()", "recv(torch.ones(1))", "new_group()"])
def test_a_rank_that_has_exited_is_not_waited_for(call):
    """A status of 0 does not end the job by itself."""
    done = ranks(2, "-c", JOINED.replace("TIMEOUT", "9999") + f"rank and sys.exit(); dist.{call}")
    assert done.returncode != 0 and "rank 1 has exited" in done.stderr


def test_a_rank_may_exit_once_it_has_done_its_part():
    code = "time.sleep(2 * (rank == 1)); dist.gather(x := torch.ones(1), [x] * 3 * (rank == 0))"
    done = ranks(3, "-c", JOINED.replace("TIMEOUT", "9999") + code)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_a_fault_before_joining_ends_the_job():
    done = ranks(
        2, "-c", START + "assert os.environ['RANK'] == '0', 'early'; dist.init_process_group()"
    )
    assert done.returncode != 0 and "early" in done.stderr


@pytest.mark.parametrize(
    ("timeout", "call", "name"),
    [
        ("1", "dist.all_reduce(torch.ones(1))", "all_reduce"),
        ("9999", "dist.barrier(timeout=datetime.timedelta(seconds=1))", "barrier"),
        ("9999", "dist.new_group(timeout=datetime.timedelta(seconds=1))", "new_group"),
    ],
)
def test_a_collective_that_a_rank_never_joins_times_out(timeout, call, name):
    done = ranks(2, "-c", JOINED.replace("TIMEOUT", timeout) + f"time.sleep(9999 * rank); {call}")
    assert done.returncode != 0 and f"{name}() timed out after 1 s on rank 0" in done.stderr


def test_a_checkpoint_being_written_leaves_the_earlier_one_whole(tmp_path):
    rushlight.save({"step": 1}, tmp_path / "last.pt")
    stalling = (
        "type('Stalls', (), {'__reduce__': lambda self: (dist.barrier(), time.sleep(9999))})()"
    )
    saving = f"torch.save([torch.ones(99999), {stalling}], 'last.pt')"
    code = f"(dist.barrier(), 1 / 0) if rank else {saving}"
    assert ranks(2, "-c", JOINED.replace("TIMEOUT", "9999") + code, cwd=tmp_path).returncode != 0
    assert rushlight.load(tmp_path / "last.pt") == {"step": 1}


def test_ranks_share_the_cores():
    threads = ranks(
        2,
        "-c",
        "import torch; print(f'{torch.get_num_threads()} ', end='')",
        env={"OMP_NUM_THREADS": ""},
    )
    alone = python(
        "-c", "import rushlight; print(rushlight.get_num_threads())", env={"OMP_NUM_THREADS": ""}
    )
    assert threads.stdout.split() == [str(max(int(alone.stdout) // 2, 1))] * 2


def test_ranks_share_the_cores_of_a_cpuset():
    code = "import os, rushlight._base.ranks as r; os.cpu_count = lambda: 9999; r.describe_rank(); "
    code += "print(os.environ['OMP_NUM_THREADS'])"
    rank = {"PMI_RANK": "0", "MPI_LOCALNRANKS": "999", "OMP_NUM_THREADS": ""}
    assert python("-c", code, env=rank).stdout == "1\n"


@pytest.mark.parametrize(
    ("code", "words"),
    [
        (
            "sys.modules['mpi4py'] = None; dist.init_process_group()",
            'pip install "rushlight[distributed]"',
        ),
        ("dist.init_process_group(rank=1, world_size=4)", "set MASTER_ADDR"),
        ("dist.init_process_group(rank=1, world_size=1)", "already rank 0 of 1"),
        ("dist.barrier()", "call init_process_group() first"),
    ],
)
def test_says_what_is_missing(code, words):
    assert words in ranks(None, "-c", START + code).stderr


def test_messages_above_two_gigabytes(full):
    if not full:
        pytest.skip("needs 5 GB")
    code = "x = torch.full((2**31 + 9,), rank + 1, dtype=torch.uint8); dist.broadcast(x, 1); "
    code += "dist.all_reduce(x); print(f'{x.min()} {x.max()} ', end='')"
    assert ranks(2, "-c", JOINED.replace("TIMEOUT", "200") + code).stdout.split() == ["4"] * 4
