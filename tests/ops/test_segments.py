"""Reductions over segments, and conversions between rows and their offsets."""

import pytest

from tests.oracle import agrees, refuses, table


@pytest.mark.parametrize("reduce", ["sum", "mean", "prod", "max", "min"])
@table("""
    floats(6, 2), reduce, lengths=torch.tensor([2, 0, 4])
    floats(6), reduce, offsets=torch.tensor([1, 1, 3, 5]), initial=0.5
    floats(2, 4, 3), reduce, lengths=torch.tensor([[1, 3], [4, 0]]), axis=1
""")
def test_segment_reduce(code, reduce):
    agrees(f"reduce = {reduce!r}; torch.segment_reduce({code})")


@table("""
    x = leaf(5, 2); torch.autograd.grad(torch._segment_reduce(x, "max", offsets=torch.tensor([0, 2, 5])).sum(), x)
    torch._convert_indices_from_coo_to_csr(torch.tensor([0, 0, 2, 3]), 6, out_int32=True)
    torch._convert_indices_from_csr_to_coo(torch.tensor([0, 2, 2, 3]), ints(5, 3), transpose=True)
""")
def test_agrees(code):
    agrees(code)


@table("""
    torch.segment_reduce(floats(3), "sum")
    torch.segment_reduce(floats(3), "sum", lengths=torch.tensor([1, 1]))
    torch.segment_reduce(floats(3), "median", lengths=torch.tensor([3]))
""")
def test_refuses(code):
    refuses(code)
