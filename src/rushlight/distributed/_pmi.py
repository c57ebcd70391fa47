"""Introduces ranks to each other, as mpiexec would: a server of MPICH's protocol PMI-1.

It is a program of its own, since MPI_Init holds the interpreter while it waits for answers. Each
rank connects twice. One line goes to MPI, and on the other the rank hears who has ended.
"""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import os
import socket
import sys

GREETING = "rushlight"
_LONGEST_VALUE = 1 << 14


class Job:
    def __init__(self, size: int) -> None:
        self.size, self.values = size, dict[str, str]()
        self.hosts: dict[int, str] = {}
        self.lines: dict[str, dict[int, asyncio.StreamWriter]] = {"news": {}, "mpi": {}}
        self.at_barrier: list[asyncio.StreamWriter] = []
        self.has_met, self.is_over = asyncio.Event(), asyncio.Event()
        self.has_lost_a_rank = False

    async def attend(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError, ValueError):
            greeting, kind, number, size, host = (await reader.readline()).decode().split()
            if greeting != GREETING or kind not in self.lines:
                return
            lines, rank = self.lines[kind], int(number)
            if int(size) != self.size or rank in lines or self.has_met.is_set():
                writer.write(f"rank 0 has a world of {self.size}, with {sorted(lines)}\n".encode())
                return
            lines[rank], self.hosts[rank] = writer, host
            try:
                if all(len(each) == self.size for each in self.lines.values()):
                    self.begin()
                async for line in reader:
                    self.answer(writer, line.decode())
            finally:
                del lines[rank]
                if kind == "news":
                    self.lose(rank)

    def begin(self) -> None:
        hosts = [self.hosts[rank] for rank in range(self.size)]
        numbers = list(dict.fromkeys(hosts))
        runs = [f"({numbers.index(x)},1,{len([*run])})" for x, run in itertools.groupby(hosts)]
        self.values["PMI_process_mapping"] = f"(vector,{','.join(runs)})"
        self.has_met.set()
        self.announce("met")

    def announce(self, news: object) -> None:
        for writer in self.lines["news"].values():
            writer.write(f"{news}\n".encode())

    def lose(self, rank: int) -> None:
        if self.has_met.is_set():
            self.has_lost_a_rank = True
            self.announce(rank)
            self.release_barrier()
        if not self.lines["news"] or (rank == 0 and not self.has_met.is_set()):
            self.is_over.set()

    def release_barrier(self) -> None:
        """One that can never fill fails, and MPI then ends the ranks that wait in it."""
        is_full = len(self.at_barrier) == self.size
        while self.at_barrier and (is_full or self.has_lost_a_rank):
            self.at_barrier.pop().write(f"cmd=barrier_out rc={int(not is_full)}\n".encode())

    def answer(self, writer: asyncio.StreamWriter, line: str) -> None:
        fields = dict(word.partition("=")[::2] for word in line.split())
        match fields.get("cmd"):
            case "init":
                reply = "response_to_init pmi_version=1 pmi_subversion=1 rc=0"
            case "get_maxes":
                reply = f"maxes kvsname_max=256 keylen_max=64 vallen_max={_LONGEST_VALUE}"
            case "get_appnum":
                reply = "appnum appnum=0"
            case "get_universe_size":
                reply = f"universe_size size={self.size}"
            case "get_my_kvsname":
                reply = f"my_kvsname kvsname=kvs_{os.getpid()}_{socket.gethostname()}"
            case "put":
                self.values[fields["key"]] = fields["value"]
                reply = "put_result rc=0 msg=success"
            case "get" if fields["key"] in self.values:
                reply = f"get_result rc=0 msg=success value={self.values[fields['key']]}"
            case "get":
                reply = "get_result rc=-1 msg=key_not_found value=unknown"
            case "barrier_in":
                self.at_barrier.append(writer)
                return self.release_barrier()
            case "finalize":
                reply = "finalize_ack"
            case _:  # such as abort
                raise ValueError(line)
        writer.write(f"cmd={reply}\n".encode())


async def serve(listener: socket.socket, size: int) -> None:
    job = Job(size)
    server = await asyncio.start_server(job.attend, sock=listener, backlog=socket.SOMAXCONN)
    closing = asyncio.create_task(job.has_met.wait())
    closing.add_done_callback(lambda _: server.close())
    await job.is_over.wait()


if __name__ == "__main__":
    if os.fork() == 0:  # so that it is no child that rank 0 must wait for
        asyncio.run(serve(socket.socket(fileno=int(sys.argv[1])), int(sys.argv[2])))
