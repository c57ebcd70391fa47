"""What the launcher does for a process that mpiexec started."""

from __future__ import annotations

import os
import sys

from .settings import get_num_threads, set_num_threads

# PyTorch's names, and those that Open MPI, MPICH and Slurm give them.
_VARIABLES = {
    "RANK": ("OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK"),
    "WORLD_SIZE": ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_NTASKS"),
    "LOCAL_RANK": ("OMPI_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID", "SLURM_LOCALID"),
    "LOCAL_WORLD_SIZE": ("OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "SLURM_NTASKS_PER_NODE"),
}


def _is_rank() -> bool:
    """torchrun's ranks inherit the variables of any mpiexec that started torchrun."""
    is_marked = any(name in os.environ for name in _VARIABLES["RANK"])
    return is_marked and "TORCHELASTIC_RUN_ID" not in os.environ


def size_from_launcher() -> int | None:
    """Of the world that mpiexec or its like has set up."""
    sizes = filter(None, map(os.environ.get, _VARIABLES["WORLD_SIZE"] * _is_rank()))
    return next(map(int, sizes), None)


def _cores_of_launcher() -> int:
    """What the ranks on this host have among them: in a cpuset, fewer than the host has."""
    marks = tuple(f"{name}=".encode() for name in _VARIABLES["RANK"])
    ancestor = os.getppid()
    try:
        while True:  # past any wrapper, which is bound as its rank is
            with open(f"/proc/{ancestor}/environ", "rb") as file:
                if not any(entry.startswith(marks) for entry in file.read().split(b"\0")):
                    break
            with open(f"/proc/{ancestor}/stat", "rb") as file:
                ancestor = int(file.read().rpartition(b")")[2].split()[1])
    except OSError:  # it is a daemon of another user's, or outside this container
        pass
    return len(os.sched_getaffinity(ancestor))


def describe_rank() -> None:
    """Set the variables that scripts read, and take only this rank's share of the host's cores."""
    if not _is_rank():
        return
    for wanted, names in _VARIABLES.items():
        if given := next(filter(None, map(os.environ.get, names)), None):
            os.environ[wanted] = given
    neighbours, own = int(os.environ.get("LOCAL_WORLD_SIZE", 1)), get_num_threads()
    is_bound = len(os.sched_getaffinity(0)) * neighbours <= _cores_of_launcher()
    if not os.environ.get("OMP_NUM_THREADS") and not is_bound:
        set_num_threads(max(own // neighbours, 1))
        os.environ["OMP_NUM_THREADS"] = str(get_num_threads())


def end_job_if_failed(error: BaseException) -> None:
    """A rank that exits with an error must not leave the others waiting."""
    is_success = isinstance(error, SystemExit) and not error.code
    if is_success or not _is_rank() or os.environ.get("WORLD_SIZE") == "1":
        return
    if "mpi4py.MPI" in sys.modules:
        from mpi4py.run import set_abort_status

        set_abort_status(error)
    else:  # until MPI has started, mpiexec notices only a signal
        import atexit
        import signal

        atexit.register(signal.raise_signal, signal.SIGTERM)
