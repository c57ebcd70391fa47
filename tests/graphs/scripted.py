"""Modules for PyTorch's compiler, which reads their source."""

import enum
import math
from typing import NamedTuple

import torch


class Calling(torch.nn.Module):
    def __init__(self, inner):
        super().__init__()
        self.inner = inner

    def forward(self, x):
        return self.inner(x)


class Pair(NamedTuple):
    low: torch.Tensor
    count: int


class Way(enum.Enum):
    UP = 1
    DOWN = 2


@torch.jit.script
class Tally:
    def __init__(self, start: int):
        self.total = start

    def add(self, amount: int) -> int:
        self.total += amount
        return self.total


class Stateful(torch.nn.Module):
    """Loops, branches, methods, classes and state."""

    history: list[int]
    table: dict[str, torch.Tensor]
    last: torch.Tensor | None

    def __init__(self):
        super().__init__()
        self.layers = torch.nn.ModuleList([torch.nn.Linear(3, 3) for _ in range(2)])
        self.register_buffer("seen", torch.zeros(1))
        self.history, self.table, self.last = [], {"one": torch.ones(3)}, None
        self.way, self.tally, self.label, self.pair = Way.UP, Tally(1), "a,b", (1.5, [2])

    @torch.jit.export
    def reset(self) -> int:
        self.history.clear()
        self.last = None
        return self.tally.total

    def split(self, x: torch.Tensor) -> Pair:
        return Pair(x.min(0).values, len(self.label.split(",")))

    def forward(self, x: torch.Tensor, steps: int = 3, scale: float | None = None):
        if x.dim() != 2:
            raise ValueError(f"expected 2 dims, not {x.dim()}")
        for layer in self.layers:
            x = layer(x)
        rows = []
        for index in range(1, 10, 2):
            if index > steps * 2:
                break
            if index == 3:
                continue
            rows.append(x[index % x.size(0)] * math.sqrt(index))
        while x.abs().sum() < 50:
            x = x * 2
        with torch.no_grad():
            self.seen += x.size(0)
        self.history.append(self.tally.add(steps))
        last, self.last = self.last, x
        if last is not None and self.way == Way.UP:
            x = x + last.mean() + self.table["one"]
        if isinstance(scale, float):
            x = x * scale
        pair, codes = self.split(x), torch.jit.annotate(list[int], x.argmax(1).tolist())
        x[0, 1:] = float("-inf")
        counts = torch.tensor(self.history[-2:] + [pair.count, max(codes), self.pair[1][0]])
        return x.to(torch.float64), torch.stack(rows), pair.low, counts, self.seen.clone()


class Restoring(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.ones(2)

    @torch.jit.export
    def __getstate__(self):
        return self.weight * 2, self.training

    @torch.jit.export
    def __setstate__(self, state: tuple[torch.Tensor, bool]):
        self.weight, self.training = state[0] + 1, state[1]

    def forward(self, x):
        return x * self.weight


class Padding(torch.nn.Module):
    """Packed and masked sequences."""

    def __init__(self):
        super().__init__()
        layer = torch.nn.TransformerEncoderLayer(4, 2, 8, batch_first=True)
        self.encoder, self.recurrent = torch.nn.TransformerEncoder(layer, 2), torch.nn.GRU(4, 3)

    def forward(self, x, lengths):
        encoded = self.encoder(x, src_key_padding_mask=torch.arange(x.size(1)) >= lengths[:, None])
        packed = torch.nn.utils.rnn.pack_padded_sequence(x, lengths, True, False)
        return encoded, torch.nn.utils.rnn.pad_packed_sequence(self.recurrent(packed)[0], True)[0]
