"""torchrun: starts a program once for each rank on this host, and ends all if one fails."""

from __future__ import annotations

import argparse
import contextlib
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

from .._base.processes import how_it_ended
from .._base.settings import get_num_threads
from ..cuda import device_count

_TERMINATION_SECONDS = 30  # for a handler of SIGTERM to save its work
_ENDING_SIGNALS = signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT
_DEFAULT_PORT = 29500


def get_args_parser() -> argparse.ArgumentParser:
    """The command's options. The variable PET_NNODES is a default for --nnodes, and so on."""
    parser = argparse.ArgumentParser("torchrun", description=__doc__, allow_abbrev=False)

    def option(name: str, help: str, default: Any = None, *short: str, **more: Any) -> None:
        default = os.environ.get(f"PET_{name.replace('-', '_').upper()}", default)
        if more.get("action"):
            default = default == "1"
        spellings = dict.fromkeys([*short, f"--{name}", f"--{name.replace('-', '_')}"])
        parser.add_argument(*spellings, default=default, help=help, **more)

    option("nproc-per-node", "ranks on this host: a number, or cpu, gpu or auto", "1")
    option("nnodes", "how many hosts run this command", "1")
    option("node-rank", "this host's number among them", type=int)
    option("master-addr", "the host whose --node-rank is 0", "127.0.0.1")
    option("master-port", f"a port there: {_DEFAULT_PORT}, or on one host any free one", type=int)
    option("rdzv-endpoint", "both of those, as HOST:PORT")
    option("rdzv-backend", "either way, ranks meet at rank 0", choices=["static", "c10d"])
    option("rdzv-id", "a name for the job, in TORCHELASTIC_RUN_ID", "none")
    option("standalone", "meet on this host, at a free port", action="store_true")
    option("max-restarts", "how often all ranks start again after a failure", 0, type=int)
    option("monitor-interval", "seconds between looks at the ranks", 0.1, type=float)
    option("role", "a name for the ranks, in ROLE_NAME", "default")
    option("module", "run a module, as python -m does", None, "-m", action="store_true")
    option("no-python", "run a program that is not Python", action="store_true")
    parser.add_argument("training_script")
    parser.add_argument("training_script_args", nargs=argparse.REMAINDER)
    return parser


def _local_size(given: str) -> int:
    if given in ("cpu", "gpu", "auto"):
        gpus = 0 if given == "cpu" else device_count()
        given = str(gpus if gpus or given == "gpu" else get_num_threads())
    if not given.isdigit() or int(given) < 1:
        raise ValueError(f"--nproc-per-node must come to at least 1, not {given}")
    return int(given)


def _hosts(args: argparse.Namespace) -> int:
    fewest, _, most = args.nnodes.partition(":")
    if most not in ("", fewest):
        raise NotImplementedError(f"--nnodes={args.nnodes}: a varying number is not implemented")
    hosts = int(fewest)
    if hosts > 1 and (
        args.max_restarts or (args.node_rank is None and args.rdzv_backend == "c10d")
    ):
        raise NotImplementedError("on several hosts, give --node-rank and no --max-restarts")
    if not 0 <= (args.node_rank or 0) < hosts:
        raise ValueError(f"--node-rank={args.node_rank or 0} is not below --nnodes={hosts}")
    return hosts


def _meeting_place(args: argparse.Namespace, hosts: int) -> tuple[str, int]:
    host, port = args.master_addr, args.master_port
    if args.standalone:
        host, port = "127.0.0.1", None
    elif args.rdzv_endpoint:
        endpoint = urlsplit(f"//{args.rdzv_endpoint}")
        host, port = endpoint.hostname, endpoint.port
    if port or hosts > 1:
        return host, port or _DEFAULT_PORT
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return host, probe.getsockname()[1]


def _environments(args: argparse.Namespace, attempt: int) -> list[dict[str, str]]:
    local, hosts, node = _local_size(args.nproc_per_node), _hosts(args), args.node_rank or 0
    host, port = _meeting_place(args, hosts)
    common = {
        "MASTER_ADDR": host, "MASTER_PORT": port, "GROUP_RANK": node, "GROUP_WORLD_SIZE": hosts,
        "WORLD_SIZE": local * hosts, "ROLE_WORLD_SIZE": local * hosts, "LOCAL_WORLD_SIZE": local,
        "ROLE_NAME": args.role, "TORCHELASTIC_RUN_ID": args.rdzv_id,
        "TORCHELASTIC_RESTART_COUNT": attempt, "TORCHELASTIC_MAX_RESTARTS": args.max_restarts,
        "OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS") or max(get_num_threads() // local, 1),
    }  # fmt: skip
    owns = [
        {"LOCAL_RANK": n, "RANK": node * local + n, "ROLE_RANK": node * local + n}
        for n in range(local)
    ]
    return [{**os.environ, **{k: str(v) for k, v in (common | own).items()}} for own in owns]


def _end(workers: list[subprocess.Popen[bytes]], number: int) -> None:
    """Each leads a group, which also holds what it started."""
    try:
        for worker in workers:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(worker.pid, number)
        deadline = time.monotonic() + _TERMINATION_SECONDS
        for worker in workers:
            with contextlib.suppress(subprocess.TimeoutExpired):
                worker.wait(max(deadline - time.monotonic(), 0))
    finally:
        for worker in workers:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(worker.pid, signal.SIGKILL)
            worker.wait()


def _attempt(args: argparse.Namespace, attempt: int, signals: list[int]) -> str | None:
    """What went wrong, if anything did."""
    python = [] if args.no_python else [sys.executable, "-u", *["-m"] * args.module]
    command, workers = [*python, args.training_script], list[subprocess.Popen[bytes]]()
    try:
        for local, environment in enumerate(environments := _environments(args, attempt)):
            told = [] if getattr(args, "use_env", True) else [f"--local-rank={local}"]
            whole = [*command, *told, *args.training_script_args]
            workers.append(subprocess.Popen(whole, env=environment, start_new_session=True))
        while not signals:
            codes = [worker.poll() for worker in workers]
            if failed := [(x["RANK"], code) for x, code in zip(environments, codes) if code]:
                return "; ".join(f"rank {rank} {how_it_ended(code)}" for rank, code in failed)
            if None not in codes:
                workers.clear()
                return None
            time.sleep(args.monitor_interval)
        return f"it {how_it_ended(-signals[0])}"
    finally:
        _end(workers, signals[0] if signals else signal.SIGTERM)


def run(args: argparse.Namespace) -> None:
    """Run the job that get_args_parser() described. If it fails, raise SystemExit."""
    signals: list[int] = []
    handlers = {x: signal.signal(x, lambda got, _: signals.append(got)) for x in _ENDING_SIGNALS}
    try:
        for attempt in range(max(args.max_restarts, 0) + 1):
            if (failure := _attempt(args, attempt, signals)) is None:
                return
            print(f"torchrun: {args.training_script} failed: {failure}", file=sys.stderr)
            if signals:
                break
    except (ValueError, NotImplementedError, OSError) as error:
        sys.exit(f"torchrun: {error}")
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
    sys.exit(128 + signals[0] if signals else 1)


def parse_args(args: Sequence[str] | None) -> argparse.Namespace:
    """The options in `args`, or else on the command line."""
    return get_args_parser().parse_args(args)


def main(args: Sequence[str] | None = None) -> None:
    """The command `torchrun`."""
    run(parse_args(args))


if __name__ == "__main__":
    main()
