import pytest

from tests.ops.elementwise import EDGES, PAIRS_OF_EDGES, each, operator_agrees
from tests.oracle import agrees, refuses, table

pytestmark = pytest.mark.usefixtures("both_paths")


@table("""
    add | {} | {}
    sub | {} | {}
    mul | {} | {}
    copysign | {} | {}
    neg | {}
    sign | {}
    sgn | {}
    abs | {}
    addcmul | {} | {} | {}
    addcdiv | {} | {} | {}
    lerp | {} | {} | {}
    lerp | {} | {} | 0.3
""")
def test_forms_and_gradients(code):
    operator_agrees(code)


@each("neg sign sgn abs")
def test_edges(name):
    agrees(f"torch.{name}({EDGES})")


@each("add sub mul copysign")
def test_pairs_of_edges(name):
    agrees(f"torch.{name}({PAIRS_OF_EDGES})")


@each("neg sgn abs")
def test_complex_inputs(name):
    agrees(f"torch.{name}(leaf(9, dtype=torch.cdouble))")


@table("""
    torch.add(leaf(3, dtype=torch.cdouble), leaf(2, 1), alpha=2 - 1j)
    torch.rsub(leaf(3), leaf(3), alpha=3), 2 - leaf(3)
    leaf(4, dtype=torch.cdouble) * leaf(4, dtype=torch.cdouble).conj()
    ints(9, 70).to(torch.int8) * 100, ints(9, 5).byte() - 7
    mask(9) + mask(9), mask(9) * mask(9), mask(9) + 1.5
    floats(9, dtype=torch.half) * 1e-5 * 1e5
    floats(3) + torch.tensor(1.0, dtype=torch.double)
    torch.addcmul(leaf(3), leaf(3), leaf(3), value=-2)
    torch.tensor([-128, 127], dtype=torch.int8).abs()
""")
def test_agrees(code):
    agrees(code)


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("mask(2) - mask(2)", ["sub", "torch.bool"]),
        ("-mask(2)", ["neg", "~"]),
        ("floats(2) + floats(3)", ["add"]),
        ("ints(5, 2).add_(0.5)", ["float32", "int64"]),
        ("ints(5, 2).add(1, alpha=0.5)", ["alpha", "0.5"]),
        ("floats(2).lerp(floats(2).double(), 0.5)", ["lerp", "dtype"]),
    ],
)
def test_refuses(code, words):
    refuses(code, *words)
