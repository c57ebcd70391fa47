"""The machine that runs an archive's functions. A frame is a list of variables and literals."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from .._core import Tensor
from ._objects import method_of

Frame = list[Any]
# A function, what picks its arguments from the frame, and the place of its result.
Instruction = tuple[Callable[..., Any], Callable[[Frame], Any], int]
Block = list[Instruction]


def execute(block: Block, frame: Frame) -> None:
    for function, arguments, place in block:
        frame[place] = function(*arguments(frame))


def whole_frame(frame: Frame) -> tuple[Frame]:
    return (frame,)


class Function:
    """A function or method of an archive, as _interpreter.py fills it in."""

    def __init__(self, name: str, names: list[str], program: Any) -> None:
        self.name, self.names, self.count, self.program = name, names, len(names), program
        self.rest: Frame = []  # what follows the arguments in a new frame
        self.defaults: dict[str, tuple[Block, int]] = {}
        self.body: Block = []
        self.result = 0

    def run(self, /, *args: Any, **kwargs: Any) -> Any:
        if self.program.steps_left is not None:
            self.program.spend()
        frame = (
            self._bound(args, kwargs) if kwargs or len(args) != self.count else [*args, *self.rest]
        )
        for function, arguments, place in self.body:
            frame[place] = function(*arguments(frame))
        return frame[self.result]

    def _bound(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Frame:
        missing = self.names[len(args) :]
        if len(args) > self.count or not kwargs.keys() <= set(missing):
            raise RuntimeError(
                f"{self.name}() takes {self.names}, not {len(args)} arguments and {list(kwargs)}"
            )
        frame = [*args, *map(kwargs.get, missing), *self.rest]
        for place, name in enumerate(missing, len(args)):
            if name not in kwargs:
                if name not in self.defaults:
                    raise RuntimeError(f"{self.name}() is missing its argument {name!r}")
                execute(self.defaults[name][0], frame)
                frame[place] = frame[self.defaults[name][1]]
        return frame


def method_named(owner: Any, name: str) -> Callable[..., Any]:
    return (
        Tensor.tolist if name == "tolist" and isinstance(owner, Tensor) else method_of(owner, name)
    )


def branch(test: int, taken: Block, otherwise: Block) -> Callable[[Frame], None]:
    def run(frame: Frame) -> None:
        for function, arguments, place in taken if frame[test] else otherwise:
            frame[place] = function(*arguments(frame))

    return run


def counted_loop(count: int, variable: int, body: Block, program: Any) -> Callable[[Frame], None]:
    def run(frame: Frame) -> None:
        for index in range(frame[count]):
            frame[variable] = index
            program.spend()
            execute(body, frame)

    return run


def conditional_loop(test: int, body: Block, program: Any) -> Callable[[Frame], None]:
    """The body ends by computing the test anew."""

    def run(frame: Frame) -> None:
        while frame[test]:
            program.spend()
            execute(body, frame)

    return run


def managed(context: int, variable: int, body: Block) -> Callable[[Frame], None]:
    def run(frame: Frame) -> None:
        manager = frame[context]
        frame[variable] = method_of(manager, "__enter__")(manager)
        try:
            execute(body, frame)
        finally:
            method_of(manager, "__exit__")(manager, None, None, None)

    return run


def freeing(body: Block, ends: dict[int, int]) -> Block:
    """With each place emptied once `ends` instructions have run, so that tensors die early."""
    nothing = operator.itemgetter(slice(0))
    steps = list(enumerate(body, 1)) + [(end, (type(None), nothing, x)) for x, end in ends.items()]
    return [step for _, step in sorted(steps, key=operator.itemgetter(0))]
