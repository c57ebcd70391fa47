"""Loading MPI, as mpiexec set it up or for ranks that found each other."""

from __future__ import annotations

import ctypes
import importlib
import os
import socket
import sys
from importlib.machinery import ExtensionFileLoader
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path
from typing import Any

_NAME = "mpi4py.MPI"
_loaded: Any = None


def _imported(name: str) -> Any:
    try:
        return importlib.import_module(name)
    except (ImportError, RuntimeError) as error:
        raise RuntimeError(
            'distributed needs MPI: pip install "rushlight[distributed]", and also the mpich '
            f"package if this machine has no MPI of its own ({error})"
        ) from None


def mpi() -> Any:
    """mpi4py's module. Importing it starts MPI."""
    global _loaded
    _loaded = _loaded or _imported(_NAME)
    return _loaded


def has_started() -> bool:
    return _loaded is not None


def _in_memory(contents: bytes) -> str:
    with open(descriptor := os.memfd_create("mpi"), "wb", closefd=False) as file:
        file.write(contents)
    return f"/proc/self/fd/{descriptor}"


def _second_copy(first: Any) -> Any:
    """MPI starts once, and whoever imported mpi4py has started it as a world of one.

    So the library and its binding are loaded again, under a name that the linker does not know.
    """
    mapped = (line.split(None, 5)[-1] for line in Path("/proc/self/maps").read_text().splitlines())
    library = next(Path(x) for x in mapped if Path(x).name.startswith(("libmpi.", "libmpich.")))
    name = library.name.partition(".")[0].encode() + b".so."
    files = [
        _in_memory(x.read_bytes().replace(name, name.upper()))
        for x in (library, Path(first.__file__))
    ]
    flags = sys.getdlopenflags()
    ctypes.CDLL(files[0], os.RTLD_DEEPBIND)
    loader = ExtensionFileLoader(_NAME, files[1])
    sys.setdlopenflags(flags | os.RTLD_DEEPBIND)
    try:
        loader.exec_module(second := module_from_spec(spec_from_loader(_NAME, loader)))  # type: ignore[arg-type]
    finally:
        sys.setdlopenflags(flags)
        sys.modules[_NAME] = first
    return second


def load_unstarted() -> Any:
    """Its ranks end one by one, as PyTorch's do, so it will not be finalised."""
    settings = _imported("mpi4py").rc
    before = settings.initialize, settings.finalize
    settings.initialize = settings.finalize = False
    try:
        module = _imported(_NAME)
        if (vendor := module.get_vendor()[0]) == "Open MPI":
            raise RuntimeError(
                f"init_process_group(): {vendor} joins only ranks that its mpiexec started; use "
                "`mpiexec -n RANKS python -m rushlight script.py`, or pip install mpich"
            )
        return _second_copy(module) if module.Is_initialized() else module
    finally:
        settings.initialize, settings.finalize = before


def start(module: Any, line: socket.socket, rank: int, size: int) -> None:
    """With `line` in place of the one that mpiexec would have left open."""
    global _loaded
    inherited = {k: os.environ.pop(k) for k in list(os.environ) if k.startswith(("PMI_", "PMIX_"))}
    own = {"PMI_FD": str(line.detach()), "PMI_RANK": str(rank), "PMI_SIZE": str(size)}
    os.environ.update(own)
    try:
        module.Init_thread(module.THREAD_MULTIPLE)
    finally:
        for name in own:
            del os.environ[name]
        os.environ.update(inherited)
    _loaded = module
