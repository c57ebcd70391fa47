"""The decorators that declare operators, and the forms that come from a declaration.

This runs for every operator at import, so it only takes notes. A signature is read on first use.
"""

from __future__ import annotations

from .. import _core
from .._base import late
from .._base.stored_names import is_aliased
from .._core import Op, Tensor, launch_reduction, make_op
from .._formulas.flags import (
    ANY_DTYPE,
    BOTH,
    FUNCTION,
    IN_PLACE,
    METHOD,
    OWN_ERRORS,
    PROPERTY,
    QUERY,
    WRITES,
    Form,
    Kind,
    derivative_kernel,
)
from .registry import EXPORTS, RESULT_FIELDS, register

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any, TypeVar

    from .._base.dtypes import dtype as DType

    Function = Callable[..., Any]
    Body = TypeVar("Body", bound=Function)

_IMPLICIT = {"__module__", "__doc__", "__dict__", "__weakref__", "__annotations__"}
_IMPLICIT |= {"__firstlineno__", "__static_attributes__"}
_ONE_SIDED_SYMBOLS = {"eq", "ne", "lt", "le", "gt", "ge", "neg", "pos", "abs", "invert"}


class Declaration:
    """What is said about an operator. The keywords are those of the decorators.

    forms: which spellings exist, and any traits; see rushlight/_formulas/flags.py.
    name: the public name, if it is not the function's. It may name a module: "linalg.cross".
    aliases: more public names, with the same forms.
    symbol: the operator symbol, as in "add" for `+`, `+=` and the reflected `+`.
    returns: the fields of a named result tuple, which derivatives may ask for by name.
    plan: one in csrc/dispatch/plans.cpp, which takes some calls or all in place of the body.
    """

    def __init__(
        self,
        kind: int,
        forms: int = BOTH,
        *,
        name: str = "",
        aliases: tuple[str, ...] = (),
        symbol: str = "",
        returns: tuple[str, ...] = (),
        dtypes: int = ANY_DTYPE,
        refusal: str | None = None,
        outputs: int = 1,
        second_dtype: DType | None = None,
        plan: str | None = None,
    ) -> None:
        self.kind, self.forms, self.name, self.aliases = kind, forms, name, aliases
        self.symbol, self.returns = symbol, returns
        self.dtypes, self.refusal = dtypes, refusal
        self.outputs, self.second_dtype, self.plan = outputs, second_dtype, plan
        # The function, its kernel if it is a formula too, and the place among its results or -1.
        self.derivatives: dict[str, tuple[Function | None, str | None, int]] = {}
        self.overloads: tuple[Op, ...] = ()
        self.other_forms: dict[int, Op] = {}  # those made on demand

    def __call__(self, body: Function) -> Op:
        self.body = body
        path = self.name or body.__name__
        name = self.name = path.rpartition(".")[2]
        self.full_name = path.replace(".", "_")
        if self.kind == Kind.PRIMITIVE and name[-1] == "_":
            self.forms |= WRITES
        if self.returns:
            RESULT_FIELDS[self.full_name] = self.returns
        op = self._publish(path)
        is_member = self.forms & (METHOD | PROPERTY)
        self.key = (
            path
            if self.forms & FUNCTION
            else f"Tensor.{name}"
            if is_member
            else "_" + body.__name__.lstrip("_")
        )
        register(self.key, op)
        for alias in self.aliases:
            self._publish(alias)
        if symbol := self.symbol:
            self._add_method(f"__{symbol}__", Form.AS_SYMBOL)
            if symbol not in _ONE_SIDED_SYMBOLS:
                self._add_method(f"__r{symbol}__", Form.AS_SYMBOL | Form.AS_REFLECTED)
                if self.forms & IN_PLACE:
                    self._add_method(f"__i{symbol}__", Form.AS_SYMBOL | Form.AS_IN_PLACE)
        return op

    def _publish(self, path: str) -> Op:
        module, _, name = path.rpartition(".")
        op = make_op(self, name, Form.AS_FUNCTION)
        if self.forms & FUNCTION:
            EXPORTS.setdefault(module, {})[name] = op
        if not module:
            if self.forms & METHOD:
                self._add_method(name, Form.AS_METHOD)
            if self.forms & IN_PLACE:
                self._add_method(name + "_", Form.AS_IN_PLACE)
            if self.forms & PROPERTY:
                getter = make_op(self, name, Form.AS_METHOD | Form.AS_GETTER)
                setattr(Tensor, name, property(getter, doc=self.body.__doc__))
        return op

    def _add_method(self, name: str, form: int) -> None:
        setattr(Tensor, name, make_op(self, name, form | Form.AS_METHOD))


def pointwise(rule: int, forms: int = BOTH, **options: Any) -> Declaration:
    """An operator given by a formula over single elements; see rushlight/_formulas/translator.py.

    rule: how the operands' dtypes decide the computation's and the result's.
    dtypes: the categories that the formula takes, after promotion.
    refusal: advice for other categories; it makes the error a plain RuntimeError.
    outputs: how many results the formula has. In place, they replace its first arguments.
    second_dtype: the dtype of the results after the first.
    """
    return Declaration(Kind.POINTWISE, forms | rule, **options)


def primitive(forms: int = BOTH, **options: Any) -> Declaration:
    """An operator that checks, allocates and launches kernels, and records one node.

    The body sees tensors without history, and may call any operator. Its launches are replayed for
    later calls with the same shapes and numbers, unless it reads a tensor's data. If the name ends
    in an underscore, it writes to its first argument and need not return.
    """
    return Declaration(Kind.PRIMITIVE, forms, **options)


def view(forms: int = BOTH, **options: Any) -> Declaration:
    """A primitive whose results share the memory of its first argument."""
    return Declaration(Kind.VIEW, forms, **options)


def composite(forms: int = BOTH, **options: Any) -> Declaration:
    """Plain Python over other operators, which supply its derivatives."""
    return Declaration(Kind.COMPOSITE, forms, **options)


def front(forms: int = BOTH, **options: Any) -> Declaration:
    """Chooses among overloads. The body returns an operator and all its arguments, in order.

    That operator is then called in the caller's form, so in-place and `out=` cost no copy. The
    choice is remembered as a primitive's launches are, so it cannot depend on a tensor's history.
    """
    return Declaration(Kind.FRONT, forms, **options)


def plain(forms: int = FUNCTION, **options: Any) -> Callable[[Body], Body]:
    """A composite whose arguments Python binds, for a signature that the others cannot have.

    A layer gets two arguments: the tuple of positional ones, and the dict of keywords.
    """
    return Declaration(Kind.PLAIN, forms, **options)  # type: ignore[return-value]


def member(name: str, body: Function, form: int, traits: int) -> Op:
    """A plain function as a method, getter or setter of Tensor. The caller puts it in the class."""
    declaration = Declaration(Kind.PLAIN, traits | OWN_ERRORS, name=name)
    declaration.body, declaration.full_name = body, name
    declaration.key = f"Tensor.{name}{'.setter' * (form == Form.AS_SETTER)}"
    register(declaration.key, op := make_op(declaration, name, form | Form.AS_METHOD))
    return op


def as_members(
    traits: int = 0, *, is_offered: bool = True, of: type = Tensor
) -> Callable[[type], type]:
    """Copies what a class defines to a native class, its functions and properties as operators."""

    def as_operator(name: str, function: Any, form: int) -> Any:
        is_plain = is_offered and type(function) is type(as_operator)
        own = traits & ~QUERY if form == Form.AS_SETTER else traits
        return member(name, function, form, own) if is_plain else function

    def install(members: type) -> type:
        for name, value in vars(members).items():
            if name in _IMPLICIT:
                continue
            if type(value) is property:
                getter = as_operator(name, value.fget, Form.AS_GETTER)
                setter = as_operator(name, value.fset, Form.AS_SETTER)
                value = property(getter, setter, doc=value.__doc__)
            setattr(of, name, as_operator(name, value, Form.AS_METHOD))
        return members

    return install


def in_form(op: Op, form: int) -> Op:
    """An operator in a form that it need not have been published in."""
    forms = op.declaration.other_forms
    if form not in forms:
        forms[form] = make_op(op.declaration, op.__name__, form)
    return forms[form]


def in_place(op: Any) -> Op:
    """The form of an operator that writes to its first arguments."""
    return in_form(op, Form.AS_IN_PLACE)


def formula(body: Body) -> Body:
    """A function that only other formulas call."""
    return body


class reduction:
    """Maps each element by a formula, and merges the outcomes with the formula `combine`.

    The result is a building block for primitives, which settle dims, dtypes and the finish.
    """

    def __init__(self, *, combine: Function, identity: float, dtypes: int = ANY_DTYPE) -> None:
        """The arguments are for the code generator, which reads them from the source."""

    def __call__(self, body: Function) -> Callable[..., Tensor]:
        kernel = f"reduce:{body.__name__}"

        def reduce(
            dims: tuple[int, ...],
            keepdim: bool,
            dtype: DType,
            input: Tensor,
            *others: Tensor,
            result_dtype: DType | None = None,
            settings: tuple[float, ...] = (),
        ) -> Tensor:
            """The inputs are cast to `dtype`, and `others` broadcast against `input`."""
            dtypes = dtype, result_dtype or dtype
            return launch_reduction(kernel, dims, keepdim, *dtypes, input, *others, *settings)

        return reduce


def _derivative(op: Op, *parameters: str, fused: bool = True) -> Callable[[Body], Body]:
    """Declare the gradient for one parameter. The function's parameter names say what to save.

    They may be `grad` (or `grads`, for several results), `result`, a field of the result, any
    argument, or an argument's name followed by `_shape`, `_dtype` or `_geometry`. The gradient is
    summed over broadcast dims and cast afterwards. For a pointwise operator the function is also
    compiled as a formula, unless `fused=False`.

    Parameters whose gradients share work are named together, and the function returns them all.
    In place of one it may return a function that makes it, which is called only if it is wanted.
    """

    is_formula = op.declaration.kind == Kind.POINTWISE and fused
    kernel = derivative_kernel(op.declaration.body.__name__, *parameters, fused=is_formula)

    def declare(function: Body) -> Body:
        for position, parameter in enumerate(parameters, 0 if len(parameters) > 1 else -1):
            op.declaration.derivatives[parameter] = (function, kernel, position)
        return function

    return declare


def _passes_gradient(op: Op, *parameters: str) -> None:
    """Declare that the gradient reaches these parameters unchanged."""
    for parameter in parameters:
        op.declaration.derivatives[parameter] = (None, None, -1)


def _zeros(grad: Tensor) -> Tensor:
    return grad.new_zeros(grad.shape)


def _has_zero_gradient(op: Op, *parameters: str) -> None:
    """Declare that the result is a step function of these parameters."""
    for parameter in parameters:
        op.declaration.derivatives[parameter] = (_zeros, None, -1)


def _has_derivatives_of(op: Op, other: Op) -> None:
    """Declare that the derivatives are those of an operator with the same parameters."""
    op.declaration.derivatives.update(other.declaration.derivatives)


def _lacks_derivative(op: Op, *parameters: str) -> None:
    """Declare that backward must raise, where it would otherwise take the result for a constant."""

    def refuse(grad: Tensor) -> Tensor:
        names = " or ".join(map(repr, parameters))
        raise NotImplementedError(f"the derivative of {op.__name__} by {names} is not implemented")

    for parameter in parameters:
        op.declaration.derivatives[parameter] = (refuse, None, -1)


def _overload(op: Op, other: Op) -> Op:
    """Declare a rare signature, tried when the arguments do not fit this operator's own."""
    op.declaration.overloads += (other,)
    return other


def _named(op: Op, name: str) -> Op:
    """The same operator under another __name__, to which node_names.py may give its own entry."""
    return make_op(op.declaration, name, Form.AS_FUNCTION)


class _Home(str):
    """The __module__ of the class Op, and of each function the module that exports it."""

    def __get__(self, op: Op | None, owner: object = None) -> str:
        homes = (name for name, ops in EXPORTS.items() if op and ops.get(op.__name__) is op)
        return f"{'torch' if is_aliased() else self}.{next(homes, '')}".rstrip(".")


def _reduce(op: Op) -> str | tuple[object, ...]:
    return (getattr, (Tensor, op.__name__)) if op.form & Form.AS_METHOD else op.__name__


for _kind, _label in ((Op, "function"), (_core.Method, "method")):
    for _attribute, _value in {
        "derivative": _derivative,
        "passes_gradient": _passes_gradient,
        "has_zero_gradient": _has_zero_gradient,
        "has_derivatives_of": _has_derivatives_of,
        "lacks_derivative": _lacks_derivative,
        "overload": _overload,
        "named": _named,
        "key": property(lambda op: op.declaration.key),
        "__doc__": property(lambda op: op.declaration.body.__doc__),
        "__signature__": property(lambda op: late.public_signature(op)),
        "__module__": _Home("rushlight"),
        "__reduce__": _reduce,
        "__repr__": lambda op, label=_label: f"<built-in {label} {op.__name__}>",
    }.items():
        setattr(_kind, _attribute, _value)
