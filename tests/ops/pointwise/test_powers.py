import pytest

from tests.ops.elementwise import EDGES, PAIRS_OF_EDGES, each, operator_agrees
from tests.oracle import agrees, refuses, table

pytestmark = pytest.mark.usefixtures("both_paths")


@table("""
    sqrt | {}.abs() + 0.1
    rsqrt | {}.abs() + 0.1
    square | {}
    pow | {}.abs() + 0.1 | {}
    hypot | {} | {}
    ldexp | {} | {}
""")
def test_forms_and_gradients(code):
    operator_agrees(code)


@each("sqrt rsqrt square")
def test_edges(name):
    agrees(f"torch.{name}({EDGES})")


@each("pow hypot")
def test_pairs_of_edges(name):
    agrees(f"torch.{name}({PAIRS_OF_EDGES})")


@each("sqrt rsqrt square")
def test_complex_inputs(name):
    agrees(f"torch.{name}(leaf(9, dtype=torch.cdouble))")


@table("""
    x = leaf(9).abs(); [x**power for power in (0, 1, 2, 3, 0.5, -0.5, -1, -2, 1.7)]
    2 ** leaf(5), leaf(3, dtype=torch.cdouble) ** leaf(3, dtype=torch.cdouble)
    (leaf(3) * 0) ** 0, (leaf(3) * 0) ** 2
    (ints(9, 70) - 4) ** (ints(9, 70) - 2), ints(9, 5).byte() ** 5, ints(9, 5) ** 0.5
    floats(3).abs().float_power(ints(4, 3)), leaf(3).clone().float_power_(2)
    floats(5).ldexp(ints(20, 5) - 10)
""")
def test_agrees(code):
    agrees(code)


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("ints(5, 2) ** -1", ["pow", "-1"]),
        ("floats(2).float_power_(2)", ["float64", "float32"]),
        ("torch.pow(2, 3)", ["Tensor"]),
        ("ints(5, 2).hypot(ints(5, 2))", ["hypot", "int64"]),
    ],
)
def test_refuses(code, words):
    refuses(code, *words)
