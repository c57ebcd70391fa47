"""Ranks that torchrun, spawn() or a shell starts, on this host."""

import os
import re
import signal
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from tests.processes import python

from .test_ranks import EXAMPLE, HERE, JOINED

TORCHRUN = ["-m", "rushlight", "-m", "torch.distributed.run"]


def torchrun(count, *arguments, **options):
    return python(*TORCHRUN, f"--nproc-per-node={count}", *arguments, **options)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def together(*commands):
    with ThreadPoolExecutor(len(commands)) as pool:
        return list(pool.map(lambda command: python(*command), commands))


def by_hand(port, code, *ranks_and_sizes):
    """Processes that no launcher watches."""
    url = f"'mpi', 'tcp://localhost:{port}?rank=%d&world_size=%d', timeout="
    program = JOINED.replace("timeout=", url).replace("TIMEOUT", "4") + code
    return together(*[["-m", "rushlight", "-c", program % pair] for pair in ranks_and_sizes])


@pytest.mark.parametrize("script", ["collectives.py", "gradients.py", "overlapping.py"])
def test_torchrun(script):
    done = torchrun(2, "--standalone", HERE / script)
    assert (done.returncode, done.stdout.count("done")) == (0, 2), done.stderr


def test_two_torchruns_reach_the_weights_of_one_rank(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert torchrun(1, EXAMPLE).returncode == 0
    wanted = torch.load("model.pt")
    os.remove("model.pt")
    common = [*TORCHRUN, "--nnodes=2", "--nproc_per_node=2", f"--master-port={free_port()}"]
    for done in together(*[[*common, f"--node-rank={node}", EXAMPLE] for node in range(2)]):
        assert done.returncode == 0, done.stderr
    torch.testing.assert_close(torch.load("model.pt"), wanted, rtol=1e-4, atol=1e-5)


def test_torchrun_describes_each_rank_and_restarts():
    names = "$RANK $LOCAL_RANK $WORLD_SIZE $LOCAL_WORLD_SIZE $TORCHELASTIC_RUN_ID $0"
    script = f"[ $TORCHELASTIC_RESTART_COUNT = 1 ] && echo {names}"
    done = torchrun(2, "--max-restarts=1", "--rdzv-id=job", "--no-python", "sh", "-c", script, "-m")
    assert sorted(done.stdout.splitlines()) == ["0 0 2 2 job -m", "1 1 2 2 job -m"]
    assert done.returncode == 0 and "exited with status 1" in done.stderr
    old = python("-m", "rushlight.distributed.launch", "--no-python", "echo", "x")
    assert old.stdout == "--local-rank=0 x\n"


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("rank and {}['absent']; time.sleep(9999)", "KeyError: 'absent'.*rank 1 exited"),
        ("rank and os.kill(os.getpid(), 9); dist.barrier()", "rank 1 was killed by SIGKILL"),
        ("rank and sys.exit(); dist.barrier()", "rank 1 has exited"),
    ],
)
def test_a_fault_ends_torchrun(code, words, tmp_path):
    (script := tmp_path / "faulty.py").write_text(JOINED.replace("TIMEOUT", "9999") + code)
    done = torchrun(2, script)
    assert done.returncode == 1 and re.search(f"(?s){words}", done.stderr), done.stderr


def test_a_signal_to_torchrun_reaches_the_ranks():
    command = [sys.executable, "-m", "rushlight.distributed.run", "--nproc-per-node=2"]
    command += ["--no-python", "sh", "-c", "echo; sleep 9999"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as launcher:
        assert launcher.stdout.read(2) == b"\n\n"
        launcher.terminate()
        assert launcher.stdout.read() == b""  # so no process holds the pipe
    assert launcher.returncode == 128 + signal.SIGTERM


@pytest.mark.parametrize(
    ("option", "words"),
    [("--nnodes=1:4", "not implemented"), ("--node-rank=1", "not below"), ("--tee=3", "--tee")],
)
def test_torchrun_refuses(option, words):
    done = torchrun(1, option, "absent.py")
    assert done.returncode != 0 and words in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize(("start", "method"), [("spawn", "env://"), ("fork", "file://{}/meeting")])
def test_spawn(start, method, tmp_path):
    env = {"MASTER_ADDR": "localhost", "MASTER_PORT": str(free_port())}
    done = python("-m", "rushlight", HERE / "spawning.py", start, method.format(tmp_path), env=env)
    assert (done.returncode, done.stdout.count("done"), done.stderr) == (0, 3, "")
    assert not list(tmp_path.iterdir())


def test_spawn_reports_the_rank_that_failed_first():
    url = f"tcp://127.0.0.1:{free_port()}"
    done = python("-m", "rushlight", HERE / "spawning.py", "spawn", url, "fail")
    assert re.search("(?s)process 2 raised.*the cause", done.stderr), done.stderr


def test_ranks_join_though_mpi4py_was_imported_first(tmp_path):
    code = "from mpi4py import MPI; " + JOINED.replace("TIMEOUT", "99")
    code += "dist.all_reduce(x := torch.ones(())); print(f'{x:g}{MPI.COMM_WORLD.size}', end='')"
    (script := tmp_path / "early.py").write_text(code)
    done = torchrun(2, script)
    assert (done.returncode, done.stdout, done.stderr) == (0, "2121", "")


def test_a_killed_rank_is_noticed_without_a_launcher():
    code = "rank and os.kill(os.getpid(), 9); dist.barrier()"
    first, _ = by_hand(free_port(), code, (0, 2), (1, 2))
    assert first.returncode == 1 and "rank 1 has exited" in first.stderr


def test_a_rank_that_never_comes_or_does_not_fit():
    first, second = by_hand(free_port(), "", (0, 2), (1, 3))
    assert "timed out after 4 s on rank 0" in first.stderr
    assert "rank 0 has a world of 2" in second.stderr


def test_a_port_that_is_taken():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        (done,) = by_hand(taken.getsockname()[1], "", (0, 2))
    assert "cannot listen on port" in done.stderr
