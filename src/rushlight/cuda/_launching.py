"""The table of kernels, and the Python side of kernels/operands.cuh."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

from .._base import dtypes
from .._core import Tensor, kernel_words
from .._dispatch.annotations import DType
from ._compiling import Kernel, loaded
from ._devices import current_gpu, driver
from ._types import type_of

Launcher = Callable[..., None]
Function = TypeVar("Function", bound=Callable[..., Any])

THREADS = 256
VECTOR_BYTES = 16
# From this many elements on, a walk divides in 64 bits.
WIDE_COUNT = 2**31
INT_LIMIT = 2**31  # the libraries take sizes and leading dims as C ints
# By name, a function of a launch's arguments that returns the launcher for all that are like it.
KERNELS: dict[str, Callable[..., Launcher]] = {}

_BY_SIZE = {1: "uint8", 2: "uint16", 4: "uint32", 8: "uint64", 16: "complex128"}


def planned(name: str) -> Callable[[Function], Function]:
    """Declare a kernel by its planner, which may depend on geometry and bools, but not numbers."""

    def register(planner: Function) -> Function:
        KERNELS[name] = planner
        return planner

    return register


def composed(name: str) -> Callable[[Function], Function]:
    """Declare a kernel that is plain Python over operators, other kernels and libraries."""

    def register(function: Function) -> Function:
        KERNELS[name] = lambda *arguments: function
        return function

    return register


def same_size(dtype: DType) -> DType:
    """One dtype for each width, so that moving elements takes fewer kernels."""
    return dtypes.BY_NAME[_BY_SIZE[dtype.itemsize]]


def instance(template: str, *parameters: object) -> str:
    texts = (str(int(p) if isinstance(p, bool) else p) for p in parameters)
    return f"{template}<{', '.join(texts)}>"


def byte_strides(tensor: Tensor, shape: Sequence[int]) -> list[int]:
    """Broadcast to `shape`."""
    own = [s * tensor.itemsize * (size != 1) for size, s in zip(tensor.shape, tensor.stride())]
    return [0] * (len(shape) - len(own)) + own


class Walk:
    """Some dims of several tensors, innermost first, and merged where memory allows."""

    def __init__(
        self,
        shape: Sequence[int],
        tensors: Sequence[Tensor] = (),
        dims: Iterable[int] | None = None,
        follows: int | None = 0,
    ) -> None:
        """The order is that of the memory of tensors[follows]; for None, the logical one."""
        self.tensors, self.width = tensors, 1
        strides = [byte_strides(tensor, shape) for tensor in tensors] or [[0] * len(shape)]
        chosen = [d for d in (range(len(shape)) if dims is None else dims) if shape[d] != 1][::-1]
        if follows is not None:
            chosen.sort(key=lambda dim: abs(strides[follows][dim]) or math.inf)
        self.sizes: list[int] = []
        self.strides: list[list[int]] = []
        for dim in chosen:
            steps = [own[dim] for own in strides]
            if self.sizes and steps == [step * self.sizes[-1] for step in self.strides[-1]]:
                self.sizes[-1] *= shape[dim]
            else:
                self.sizes.append(shape[dim])
                self.strides.append(steps)
        self.sizes, self.strides = self.sizes or [1], self.strides or [[0] * len(strides)]
        self.count = self.elements = math.prod(self.sizes)

    def widen(self, width: int, also: Sequence[Walk] = (), allow_tail: bool = True) -> int:
        """Make each item the widest vector, up to `width`, that strides and addresses allow."""
        outer = [*self.strides[1:], *(steps for walk in also for steps in walk.strides)]

        def fits(width: int) -> bool:
            for k, (tensor, step) in enumerate(zip(self.tensors, self.strides[0])):
                places = [tensor.data_ptr(), *(steps[k] for steps in outer)]
                is_aligned = not any(place % (width * tensor.itemsize) for place in places)
                is_narrow = width * tensor.itemsize <= VECTOR_BYTES
                if step != 0 and not (step == tensor.itemsize and is_aligned and is_narrow):
                    return False
            return self.sizes[0] % width == 0 or (allow_tail and len(self.sizes) == 1)

        while width > 1 and not fits(width):
            width //= 2
        self.width, self.sizes[0] = width, -(-self.sizes[0] // width)
        self.strides[0] = [step * width for step in self.strides[0]]
        self.count = math.prod(self.sizes)
        return width

    def operand(
        self, index: int, through: DType, computed: str, stored: DType | None = None
    ) -> str:
        tensor = self.tensors[index]
        repeats = self.width > 1 and self.strides[0][index] == 0
        access = "kGiven" if tensor.is_cpu else "kRepeats" if repeats else "kMoves"
        types = type_of(stored or tensor.dtype), type_of(through), computed
        return instance("Operand", index, *types, access, tensor.is_conj(), tensor.is_neg())

    def packed(self) -> tuple[str, bytes]:
        """The C++ type and its bytes."""
        ndim, operands = len(self.sizes), len(self.strides[0])
        room = 1 if ndim == 1 else max(ndim, 4)
        data = struct.pack("3q", self.elements, self.count, ndim)
        for size, steps in zip(self.sizes, self.strides):
            shift = (size - 1).bit_length()
            multiplier = (2**32 * (2**shift - size) // max(size, 1) + 1) % 2**32
            data += struct.pack(f"q2I{operands}q", size, multiplier, shift, *steps)
        kind = instance("Walk", operands, room, self.elements >= WIDE_COUNT)
        return kind, data.ljust(24 + room * (16 + 8 * operands), b"\0")


def launcher(
    header: str,
    call: str,
    words: int,
    outer: Walk,
    inner: Walk | None = None,
    *,
    per_block: int = THREADS,
    formula: str = "",
) -> Callable[..., None]:
    """A function of a kernel's words, with a block for each `per_block` items of `outer`."""
    if outer.count == 0:
        return lambda *arguments, blocks=0: None
    outer_kind, outer_bytes = outer.packed()
    inner_kind, inner_bytes = (inner or Walk(())).packed()
    kernel = Kernel(header, call, instance("Arguments", words, outer_kind, inner_kind), formula)
    function, launch = loaded(kernel, current_gpu()), driver().launch
    walks = outer_bytes + inner_bytes

    def run(*arguments: object, blocks: int = -(-outer.count // per_block)) -> None:
        launch(function, blocks, THREADS, kernel_words(*arguments) + walks)

    return run


def check_fits_int(library: str, **sizes: int) -> None:
    for name, size in sizes.items():
        if size >= INT_LIMIT:
            raise RuntimeError(f"{library} takes at most 2**31 - 1 {name}, but there are {size:,}")
