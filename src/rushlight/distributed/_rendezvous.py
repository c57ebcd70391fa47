"""Where ranks that mpiexec did not start find each other. Rank 0 runs the server of _pmi.py."""

from __future__ import annotations

import contextlib
import os
import socket
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from urllib.parse import unquote, urlsplit

from ._presence import DistError

Address = tuple[str, int]
_RETRY_SECONDS = 0.05
_LOOPBACK = {"localhost": "127.0.0.1", "127.0.0.1": "127.0.0.1", "::1": "::1"}


def _place(init_method: str | None) -> Address | Path:
    url = urlsplit(init_method or "env://")
    if url.scheme == "file" and url.path:
        return Path(unquote(url.path))
    if url.scheme == "tcp" and url.hostname and url.port:
        host, port = url.hostname, url.port
    elif url.scheme != "env":
        raise ValueError(
            f"init_process_group(): {init_method=} is not env://, tcp://HOST:PORT or file:///PATH"
        )
    elif "MASTER_ADDR" in os.environ and "MASTER_PORT" in os.environ:
        host, port = os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])
    else:
        raise ValueError(
            "init_process_group(): set MASTER_ADDR and MASTER_PORT, or give 'init_method', or "
            "start the ranks with torchrun or mpiexec"
        )
    return _LOOPBACK.get(host, host), port


def _listen(host: str, port: int) -> socket.socket:
    """On every interface, unless all ranks are on this host. A name may differ from outside."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((_LOOPBACK.get(host, ""), port), family=family)
    except OSError as error:
        raise DistError(f"init_process_group() cannot listen on port {port}: {error}") from None


def _greet(address: Address, kind: str, rank: int, size: int, seconds: float) -> socket.socket:
    line = socket.create_connection(address, seconds)
    line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    host = f"{socket.gethostname()}/{line.getsockname()[0]}"
    line.sendall(f"rushlight {kind} {rank} {size} {host}\n".encode())
    return line


def _open_job(place: Address | Path, size: int, seconds: float) -> tuple[Address, socket.socket]:
    """Rank 0 is connected before the server starts, so that one never outlives the other."""
    with _listen(*(("127.0.0.1", 0) if isinstance(place, Path) else place)) as listener:
        address = "127.0.0.1" if isinstance(place, Path) else place[0], listener.getsockname()[1]
        news, server = (
            _greet(address, "news", 0, size, seconds),
            Path(__file__).with_name("_pmi.py"),
        )
        command = [sys.executable, "-I", "-S", str(server), str(listener.fileno()), str(size)]
        quiet = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
        subprocess.run(
            command, pass_fds=[listener.fileno()], start_new_session=True, check=True, **quiet
        )  # type: ignore[call-overload]
    if isinstance(place, Path):
        place.write_text(str(address[1]))
    return address, news


def _find_job(
    place: Address | Path, rank: int, size: int, time_left: Callable[[], float]
) -> tuple[Address, socket.socket]:
    while True:
        with contextlib.suppress(OSError, ValueError):
            address = ("127.0.0.1", int(place.read_text())) if isinstance(place, Path) else place
            news = _greet(address, "news", rank, size, time_left())
            if news.getsockname() != news.getpeername():  # as it can be, where nobody listens
                return address, news
            news.close()
        time.sleep(min(_RETRY_SECONDS, time_left()))


def gather(
    init_method: str | None, rank: int, size: int, seconds: float
) -> tuple[socket.socket, socket.socket]:
    """Once every rank is there: MPI's line to the server, and that for news of ranks that end."""
    place, deadline = _place(init_method), time.monotonic() + seconds
    late = DistError(
        f"init_process_group() timed out after {seconds:g} s on rank {rank}: not all of {size} "
        f"ranks came to {place}"
    )

    def time_left() -> float:
        if (left := deadline - time.monotonic()) <= 0:
            raise late
        return left

    with contextlib.ExitStack() as on_failure:
        if rank == 0:
            address, news = _open_job(place, size, seconds)
        else:
            address, news = _find_job(place, rank, size, time_left)
        on_failure.enter_context(news)
        try:
            line = on_failure.enter_context(_greet(address, "mpi", rank, size, time_left()))
            answer = news.makefile("rb", 0).readline().decode(errors="replace").strip()
        except TimeoutError:
            raise late from None
        except OSError as error:
            answer = str(error)
        finally:
            if rank == 0 and isinstance(place, Path):
                place.unlink(missing_ok=True)
        if answer != "met":
            raise DistError(
                f"init_process_group() cannot join as rank {rank} of {size} at {place}: "
                f"{answer or 'rank 0 has gone'}"
            )
        on_failure.pop_all()
    line.settimeout(None)
    news.settimeout(0)
    return line, news
