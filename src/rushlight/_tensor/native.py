"""The operators behind Tensor's native members, which csrc/python/members.h turns to."""

from __future__ import annotations

from .._core import RAW_MEMBERS, Op, Tensor, make_op
from .._dispatch.declare import member, view
from .._formulas.flags import EACH_ELEMENT, INTERNAL, OPAQUE, QUERY, UNTIED, Form

_TRAITS = {
    **dict.fromkeys(("item", "tolist", "untyped_storage", "data_ptr"), OPAQUE),
    **dict.fromkeys(("__getitem__", "__setitem__"), 0),
}
_SETTABLE = ("data", "grad", "requires_grad")


@view(INTERNAL | EACH_ELEMENT)
def detach(input: Tensor) -> Tensor:
    """The same elements, outside the graph."""
    return input


@view(INTERNAL | UNTIED | EACH_ELEMENT)
def data(input: Tensor) -> Tensor:
    """The same elements, with writes hidden from autograd."""
    return input


_OPERATORS: dict[tuple[str, int], Op] = {
    (op.__name__, form): make_op(op.declaration, op.__name__, form | Form.AS_METHOD)
    for op, form in ((detach, Form.AS_METHOD), (data, Form.AS_GETTER))
}
for _name, _raw in RAW_MEMBERS.items():
    _form, _body = (Form.AS_METHOD, _raw) if callable(_raw) else (Form.AS_GETTER, _raw.__get__)
    if (_name, _form) not in _OPERATORS:
        _OPERATORS[_name, _form] = member(_name, _body, _form, _TRAITS.get(_name, QUERY))
for _name in _SETTABLE:
    _OPERATORS[_name, Form.AS_SETTER] = member(_name, RAW_MEMBERS[_name].__set__, Form.AS_SETTER, 0)


def member_operator(name: str, form: int) -> Op:
    return _OPERATORS[name, form]
