"""grad(), grad_and_value() and vjp()."""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import Any

from .._base.trees import TreeSpec, tree_flatten, tree_map
from .._core import Tensor
from .._ops.creation.sized import ones_like
from ..autograd.grad_mode import set_grad_enabled
from ._levels import is_inexact
from ._tape import Tape

Function = Callable[..., Any]
Argnums = int | tuple[int, ...]


def chosen_places(name: str, argnums: Argnums, count: int) -> list[int]:
    given = argnums if isinstance(argnums, tuple) else (argnums,)
    if not given or not all(isinstance(place, int) and -count <= place < count for place in given):
        raise RuntimeError(
            f"{name}(): argnums={argnums!r} must name one or more of the {count} positional inputs"
        )
    places = [place % count for place in given]
    if len(set(places)) < len(places):
        raise RuntimeError(f"{name}(): argnums={argnums} names an input twice")
    return places


def replaced(args: tuple[Any, ...], places: list[int], values: Any) -> list[Any]:
    new = dict(zip(places, values))
    return [new.get(place, arg) for place, arg in enumerate(args)]


def without_aux(name: str, output: Any, has_aux: bool) -> tuple[Any, Any]:
    if not has_aux:
        return output, None
    if not isinstance(output, tuple) or len(output) != 2:
        raise RuntimeError(f"{name}(): with has_aux=True, the function must return (output, aux)")
    return output


def tensors_of(name: str, role: str, tree: Any) -> tuple[list[Tensor], TreeSpec]:
    leaves, structure = tree_flatten(tree)
    if not leaves or not all(isinstance(leaf, Tensor) for leaf in leaves):
        kinds = sorted({type(leaf).__name__ for leaf in leaves}) or "nothing"
        raise RuntimeError(f"{name}(): {role} must be one or more tensors, but hold {kinds}")
    return leaves, structure


class Recording:
    """One call of a function on a tape, with respect to the inputs at `places`."""

    def __init__(
        self,
        name: str,
        func: Function,
        args: tuple[Any, ...],
        kwargs: dict[str, Any],
        places: list[int],
        has_aux: bool,
    ) -> None:
        self.tape = tape = Tape(name)
        leaves, self.structure = tree_flatten(tuple([args[place] for place in places]))
        for leaf in leaves:
            if not isinstance(leaf, Tensor):
                raise ValueError(f"{name}(): cannot differentiate by a {type(leaf).__name__}")
        self.inputs = [tape.adopt(leaf).requires_grad_() for leaf in leaves]
        # The other inputs are wrapped too, so that the function may write to them.
        others = [x if place in places else tree_map(tape.adopt, x) for place, x in enumerate(args)]
        given = replaced(tuple(others), places, self.structure.unflatten(self.inputs))
        output = tape.run(func, *given, **(kwargs and tree_map(tape.adopt, kwargs)))
        self.output, aux = without_aux(name, output, has_aux)
        self.aux = aux if aux is None else tape.unwrapped(aux)

    def outputs(self) -> tuple[list[Tensor], TreeSpec]:
        name = self.tape.name
        outputs, structure = tensors_of(name, "the function's outputs", self.output)
        if exact := [y.dtype for y in outputs if not is_inexact(y)]:
            raise RuntimeError(f"{name}(): cannot differentiate an output of {exact[0]}")
        return outputs, structure


def _value_and_gradients(
    name: str, func: Function, argnums: Argnums, has_aux: bool, args: Any, kwargs: Any
) -> tuple[Any, Tensor, Any]:
    run = Recording(name, func, args, kwargs, chosen_places(name, argnums, len(args)), has_aux)
    if not isinstance(run.output, Tensor) or run.output.ndim or run.output.is_complex():
        is_tensor = isinstance(run.output, Tensor)
        given = f"{run.output.dtype}{list(run.output.shape)}" if is_tensor else type(run.output)
        raise RuntimeError(
            f"{name}(): the function must return a real tensor without dims, not {given}; for more "
            "outputs, use vjp() or jacrev()"
        )
    value = run.tape.unwrapped(run.output)
    found = run.tape.pull_back([run.output], run.inputs, [ones_like(value)], False)
    gradients = run.structure.unflatten(found)
    return gradients if isinstance(argnums, tuple) else gradients[0], value, run.aux


def grad(func: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """The gradient of a function that returns one number, by the inputs that `argnums` names.

    With `has_aux` the function returns (number, aux), and this one (gradient, aux).
    """

    @wraps(func, updated=())
    def gradient(*args: Any, **kwargs: Any) -> Any:
        found, _, aux = _value_and_gradients("grad", func, argnums, has_aux, args, kwargs)
        return (found, aux) if has_aux else found

    return gradient


def grad_and_value(func: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """As grad(), but the new function returns (gradient, what `func` returned)."""

    @wraps(func, updated=())
    def both(*args: Any, **kwargs: Any) -> Any:
        name = "grad_and_value"
        found, value, aux = _value_and_gradients(name, func, argnums, has_aux, args, kwargs)
        return found, (value, aux) if has_aux else value

    return both


def vjp(func: Function, *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """`func(*primals)`, and a function from cotangents of that to a tuple of the primals'.

    With `has_aux` the function returns (output, aux), and aux comes as a third result.
    """
    run = Recording("vjp", func, primals, {}, list(range(len(primals))), has_aux)
    outputs, structure = run.outputs()

    def pull_back(
        cotangents: Any, retain_graph: bool = True, create_graph: bool | None = None
    ) -> Any:
        vectors, given = tensors_of("vjp", "the cotangents", cotangents)
        shapes, wanted = ([list(x.shape) for x in group] for group in (vectors, outputs))
        if given != structure or shapes != wanted:
            raise RuntimeError(
                f"vjp(): the cotangents must be {structure} of the shapes {wanted}, as the outputs "
                f"are, not {given} of {shapes}"
            )
        if create_graph is not None:
            with set_grad_enabled(create_graph):
                return pull_back(cotangents, retain_graph)
        found = run.tape.pull_back(outputs, run.inputs, vectors, retain_graph)
        return run.structure.unflatten(found)

    return (run.tape.unwrapped(run.output), pull_back, run.aux)[: 2 + has_aux]
