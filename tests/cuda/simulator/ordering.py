"""Streams that put off their work, and memory that notices uses which nothing orders.

Each stream, and the host, has a clock: for every stream, how many of its steps are known to be
over. Only an event or a synchronisation moves a clock on. A use of a block is a race if the clock
does not cover another stream's use, and one of the two wrote. So is a free that it does not cover.
"""

import bisect
import collections
import contextlib
import itertools
import threading
import time
import weakref

import numpy as np

MOST_QUEUED = 300
lock = threading.RLock()
races = []
host = collections.Counter()
_starts, _memories, _handles = [], {}, itertools.count(16, 16)


class Memory:
    """`home` is the stream whose pool it goes back to; None for the host's."""

    def __init__(self, nbytes, home):
        whole = np.full(nbytes + 512, 0xCB, np.uint8)  # junk, aligned as CUDA's blocks are
        self.bytes = whole[-whole.ctypes.data % 256 :][: max(nbytes, 1)]
        self.address, self.home = self.bytes.ctypes.data, home
        self.queued, self.reads, self.writes = {}, {}, {}  # each stream's last such step

    def _check(self, what, earlier, clock):
        if any(clock[stream] < step for stream, step in earlier.items()):
            races.append(f"{what} of {self.bytes.size} bytes is not ordered after another stream")

    def note(self, stream, clock, has_written):
        self._check("a use", self.writes, clock)
        if has_written:
            self._check("a write", self.reads, clock)
        (self.writes if has_written else self.reads)[stream] = clock[stream]

    def free(self):
        with lock:
            self._check("a free", self.queued, host | self.home.clock if self.home else host)
            del _memories[self.address]
            _starts.remove(self.address)
            if self.home:  # queued work may reach it through a table of addresses
                self.home.retired.append(self)


class Block(np.ndarray):
    @property
    def ptr(self):
        return self.ctypes.data


def new_block(nbytes, home):
    memory = Memory(nbytes, home)
    with lock:
        _memories[memory.address] = memory
        bisect.insort(_starts, memory.address)
    weakref.finalize(block := memory.bytes.view(Block), memory.free).atexit = False
    return block


def memory_at(address):
    with lock:
        place = bisect.bisect_right(_starts, address)
        memory = place and _memories.get(_starts[place - 1])
    return memory if memory and address < memory.address + memory.bytes.size else None


class Stream:
    def __init__(self, device, is_default=False):
        self.device, self.ptr = device, 0 if is_default else next(_handles)
        self.clock, self.steps, self.retired = collections.Counter(), collections.deque(), []

    def queue(self, work, memories=()):
        with lock:
            self.clock |= host
            self.clock[self] += 1
            for memory in memories:
                memory.queued[self] = self.clock[self]
            self.steps.append((self.clock.copy(), work, memories))
            if len(self.steps) > MOST_QUEUED:
                self.run_through(self.clock[self])

    def run_through(self, step):
        """A write is known by what it changes."""
        with lock:
            while self.steps and self.steps[0][0][self] <= step:
                clock, work, memories = self.steps.popleft()
                watched = [(x, x.bytes.tobytes()) for x in memories if x.home]
                with np.errstate(all="ignore"):
                    work()
                for memory, before in watched:
                    memory.note(self, clock, memory.bytes.tobytes() != before)
            if not self.steps:
                self.retired.clear()

    def wait_for(self, event):
        stream, clock = event.stream, event.clock
        with lock:
            self.clock |= clock
            self.queue(lambda: stream.run_through(clock[stream]))


class Event:
    stream, was_asked = None, False

    def mark(self, stream):
        with lock:
            stream.queue(lambda: setattr(self, "time", time.perf_counter()))
            self.stream, self.clock, self.was_asked = stream, stream.clock.copy(), False
        return self

    def finish(self):
        with lock:
            self.stream.run_through(self.clock[self.stream])
            host.update(self.clock - host)

    @property
    def done(self):
        """Not the first time that it is asked."""
        if self.was_asked:
            self.finish()
        self.was_asked = True
        return host[self.stream] >= self.clock[self.stream]


@contextlib.contextmanager
def races_found():
    """The list has them when the block ends."""
    found = []
    try:
        yield found
    finally:
        found += races
        races.clear()
