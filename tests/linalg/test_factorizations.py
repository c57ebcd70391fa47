"""Linear algebra beyond the operator samples: larger matrices, odd layouts and bad input."""

import math

import pytest

import rushlight
from rushlight import linalg
from tests.oracle import agrees, refuses, table

SQUARE = "a = leaf(2, 20, 20) + 8 * torch.eye(20)"


@table("""
    torch.linalg.solve(a, leaf(20)), torch.linalg.solve(a.mT, leaf(3, 1, 9, 20), left=False)
    torch.linalg.inv(a), torch.linalg.slogdet(a), (a / 8).det()
    torch.linalg.cholesky(a @ a.mT), torch.cholesky_solve(leaf(20, 11), a.tril())
    torch.linalg.solve_triangular(a.mT, leaf(20, 12), upper=True, unitriangular=True) / 1e4
    torch.linalg.lu(a[:, :12]), torch.linalg.lu_solve(*torch.linalg.lu_factor(a), leaf(2, 20, 9))
    torch.linalg.qr(a[..., :11]), torch.linalg.eigvalsh(a + a.mT), torch.linalg.svdvals(a[:, ::2])
    torch.linalg.pinv(a[:, :7]), torch.linalg.lstsq(a[..., :7], leaf(2, 20, 3), driver="gelsd")[0]
    torch.linalg.matrix_exp(a - 8 * torch.eye(20)), torch.linalg.matrix_power(a / 8, -5)
""")
def test_agrees(code, both_paths):
    agrees(f"{SQUARE}; [y for x in ({code}) for y in (x if isinstance(x, tuple) else [x])]", False)


@table("""
    torch.linalg.inv(floats(2, 3))
    torch.linalg.inv(ints(9, 2, 2))
    torch.linalg.solve(floats(2, 2), floats(3))
    torch.linalg.solve(floats(2, 2), floats(2).double())
    torch.linalg.qr(floats(2, 2), "half")
    torch.linalg.eigh(floats(3))
    torch.linalg.lu_solve(floats(2, 2), torch.tensor([1, 9]).int(), floats(2, 1))
    torch.linalg.eig(leaf(3, 3, dtype=torch.cdouble))[1].imag.sum().backward()
""")
def test_refuses(code):
    refuses(code)


@pytest.mark.parametrize("function", [linalg.inv, linalg.cholesky, linalg.lu_factor])
def test_failure_names_the_matrix(function):
    batch = rushlight.eye(3).repeat(4, 1, 1)
    batch[2, 1] = 0
    with pytest.raises(linalg.LinAlgError, match=rf"{function.__name__}.*element 2.* 2 "):
        function(batch)


@pytest.mark.parametrize("value", [math.nan, math.inf])
@pytest.mark.parametrize("size", [3, 40])
def test_non_finite_input_gives_nan_or_an_error(value, size):
    a = rushlight.randn(size, size)
    a[1, 1] = value
    names = "cholesky cond det eig eigh inv ldl_factor matrix_exp matrix_rank pinv qr slogdet svd"
    for function in [*map(vars(linalg).get, names.split()), lambda a: linalg.lstsq(a, a)]:
        try:
            result = function(a)
        except linalg.LinAlgError:
            continue
        last = result[-1] if isinstance(result, tuple) else result
        assert math.isinf(value) or last.isnan().any(), function


def test_a_long_chain_of_products():
    shear = rushlight.tensor([[1, 1], [0, 1]])
    assert linalg.multi_dot([shear] * 300).tolist() == [[1, 300], [0, 1]]


def test_misaligned_and_reversed_operands():
    a = rushlight.frombuffer(bytearray(1 + 8 * 400), dtype=rushlight.float64, offset=1).view(20, 20)
    a.normal_().diagonal().add_(9)
    for operand in (a, a.T, a[::-1, ::-1]):
        x = linalg.solve_triangular(operand, a, upper=True)
        rushlight.testing.assert_close(operand.triu() @ x, a)
        rushlight.testing.assert_close(operand @ linalg.solve(operand, a), a)
