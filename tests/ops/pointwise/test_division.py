import pytest

from tests.ops.elementwise import EDGES, PAIRS_OF_EDGES, each, operator_agrees
from tests.oracle import agrees, refuses, table

pytestmark = pytest.mark.usefixtures("both_paths")


@table("""
    div | {} | {}
    true_divide | {} | {}
    remainder | {} | {}
    fmod | {} | {}
    reciprocal | {}
""")
def test_forms_and_gradients(code):
    operator_agrees(code)


@each("reciprocal")
def test_edges(name):
    agrees(f"torch.{name}({EDGES})")


@each("div floor_divide")
def test_pairs_of_edges(name):
    agrees(f"torch.{name}({PAIRS_OF_EDGES})")


@each("reciprocal")
def test_complex_inputs(name):
    agrees(f"torch.{name}(leaf(9, dtype=torch.cdouble))")


@table("""
    leaf(4, dtype=torch.cdouble) / leaf(4, dtype=torch.cdouble), 2 / leaf(3)
    x, y = ints(99, 70) - 50, ints(9, 70) * 2 - 9; x // y, x % y, x.fmod(y), x / y
    x, y = ints(2**62, 9) - 2**61, ints(2**40, 9) + 1; x // y, x % y, x.fmod(-y)
    (ints(200, 70) - 100).char().div(-7, rounding_mode="trunc")
    leaf(9).div(leaf(9), rounding_mode="floor")
    torch.tensor([1.0, -1.0]) // 0.1, 7 % floats(3)
    x, y = ints(99, 9) - 50, ints(99, 9) - 50; x.gcd(y), x.lcm(y), x.gcd(y * 0)
""")
def test_agrees(code):
    agrees(code)


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("ints(5, 2) // 0", ["ZeroDivisionError"]),
        ("ints(5, 2) % torch.tensor([1, 0])", ["ZeroDivisionError"]),
        ('floats(2).div(2, rounding_mode="up")', ["rounding_mode", "up"]),
        ("floats(2).gcd(floats(2))", ["gcd", "float32"]),
    ],
)
def test_refuses(code, words):
    refuses(code, *words)
