"""The _foreach_ functions."""

import torch

import rushlight
from tests.oracle import agrees, refuses, table

LISTS = "a, b, c = ([floats(3).abs() + 1, floats(2, 2).abs() + 1] for _ in 'abc'); "


def test_all_of_pytorchs_exist_with_their_overloads():
    for name in (name for name in dir(torch) if name.startswith("_foreach_")):
        theirs = {x for x in getattr(torch.ops.aten, name).overloads() if "out" not in x}
        assert callable(getattr(rushlight, name))
        assert set(getattr(rushlight.ops.aten, name).overloads()) == theirs - {"ScalarAndTensor"}
    assert not hasattr(rushlight, "_foreach_norm_") and not hasattr(rushlight, "_foreach_copy")


@table("""
    torch._foreach_sqrt(a), torch._foreach_neg_(b), torch._foreach_zero_(c), torch._foreach_max(a)
    torch._foreach_add(a, b, alpha=2), torch._foreach_add(a, [1, 2.5]), torch._foreach_sub_(a, 3)
    torch._foreach_mul_(a, torch.tensor(2.0)), torch._foreach_div(a, other=b), torch._foreach_div(a, scalar=2)
    torch._foreach_maximum(a, 1.5), torch._foreach_minimum_(a, b), torch._foreach_clamp_min(a, [1.2, 2])
    torch._foreach_pow(a, 2), torch._foreach_pow(2, a), torch._foreach_pow_(a, b)
    torch._foreach_addcmul(a, b, c), torch._foreach_addcdiv_(a, b, c, value=-2)
    torch._foreach_addcmul(a, b, c, [2, 3]), torch._foreach_addcdiv(a, b, c, torch.tensor([2.0, 3.0]))
    torch._foreach_lerp(a, b, 0.25), torch._foreach_lerp(a, b, c), torch._foreach_lerp_(a, b, weight=[0.1, 0.9])
    torch._foreach_norm(a), torch._foreach_norm(a, ord=inf), torch._foreach_norm(a, 1, dtype=torch.float64)
    torch._foreach_powsum(a, 3), torch._foreach_clone(a), torch._foreach_mm(a[1:], b[1:])
    torch._foreach_copy_(a, [x.double() for x in b], non_blocking=False)
    torch._foreach_exp([leaf(2)]) + torch._foreach_mul([leaf(3)], [leaf(3)])
    torch.ops.aten._foreach_add_.List(a, b, alpha=3), torch.ops.aten._foreach_mul(a, 2)
""")
def test_agrees(code):
    agrees(f"{LISTS}results = {code}; results, a, b, c")


@table("""
    torch._foreach_add_(a, b[:1])
    torch._foreach_mul(a, [1, 2, 3])
    torch._foreach_neg([])
    torch._foreach_neg(a[0])
    torch._foreach_add(a, b[::-1])
""")
def test_refuses(code):
    refuses(LISTS + code, "_foreach_")
