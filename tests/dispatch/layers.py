"""Small layers for the tests."""

import rushlight as torch
from rushlight._core import unwrap
from rushlight._dispatch.layers import Layer, payload_of
from rushlight._formulas.flags import OPAQUE, Kind, Manner


def mapped(function, value):
    if isinstance(value, torch.Tensor):
        return function(value)
    if type(value) is dict:
        return {key: mapped(function, item) for key, item in value.items()}
    if isinstance(value, (tuple, list)) and not isinstance(value, torch.Size):
        return getattr(value, "_make", type(value))([mapped(function, item) for item in value])
    return value


def is_leaf(op):
    return op.declaration.kind < Kind.COMPOSITE or op.declaration.forms & OPAQUE


class Log(Layer):
    """Notes the key of every call, also within composites."""

    manner = Manner.WATCHES

    def __init__(self, sees_queries=False):
        self.keys, self.sees_queries = [], sees_queries

    def call(self, op, arguments):
        self.keys.append(op.key)
        return NotImplemented


class Boxes(Layer):
    """Every result is a wrapper of the plain result, so a call that goes round the layer raises."""

    def box(self, tensor):
        return self.wrap(tensor.detach(), tensor)

    def unbox(self, tensor):
        return payload_of(tensor) if self.owns(tensor) else tensor.detach()

    def call(self, op, arguments):
        if not is_leaf(op):
            return NotImplemented
        plain = mapped(self.unbox, arguments)
        result = op.run(plain)
        return arguments[0] if plain and result is plain[0] else mapped(self.box, result)


class Twins(Layer):
    """Each wrapper holds two tensors, and a call is made once for each: vmap, as a loop."""

    def pair(self, first, second):
        return self.wrap((first, second), first)

    def call(self, op, arguments):
        found = []
        mapped(lambda tensor: found.append(self.owns(tensor)), arguments)
        if not is_leaf(op) or not any(found):
            return NotImplemented
        sides = [
            mapped(lambda x, side=side: payload_of(x)[side] if self.owns(x) else x, arguments)
            for side in (0, 1)
        ]
        first, second = map(op.run, sides)
        if first is sides[0][0]:
            assert unwrap(arguments[0]), "two values cannot be written to one tensor"
            return arguments[0]
        return (
            tuple(map(self.pair, first, second))
            if type(first) is tuple
            else self.pair(first, second)
        )
