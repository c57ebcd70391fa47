import pytest

from tests.ops.elementwise import EDGES, PAIRS_OF_EDGES, each, operator_agrees
from tests.oracle import agrees, refuses, table

pytestmark = pytest.mark.usefixtures("both_paths")


@table("""
    eq | {}.round() | {}.round()
    ne | {}.round() | {}.round()
    lt | {}.round() | {}.round()
    le | {}.round() | {}.round()
    gt | {}.round() | {}.round()
    ge | {}.round() | {}.round()
    isposinf | {} / 0
    isneginf | {} / 0
    signbit | {} / 0
""")
def test_forms_and_gradients(code):
    operator_agrees(code)


@each("isnan isinf isfinite isposinf isneginf signbit")
def test_edges(name):
    agrees(f"torch.{name}({EDGES})")


@each("eq ne lt le gt ge isclose")
def test_pairs_of_edges(name):
    agrees(f"torch.{name}({PAIRS_OF_EDGES})")


@each("isnan isinf isfinite")
def test_complex_inputs(name):
    agrees(f"torch.{name}(leaf(9, dtype=torch.cdouble))")


@table("""
    ints(5, 70) < 2.5, ints(5, 70).byte() >= ints(5, 70).char(), mask(70) > mask(70)
    torch.tensor([2**53 + 1]) == torch.tensor([2**53]), floats(3, dtype=torch.cdouble) != 1j
    x = floats(70); x.isclose(x + floats(70) * 0.1, rtol=0.1, atol=0.01)
    x = torch.tensor([nan, 1]); x.allclose(x), x.allclose(x, equal_nan=True), x.equal(x)
    floats(2, 3).equal(floats(3, 2)), ints(1, 3).equal(torch.zeros(3))
""")
def test_agrees(code):
    agrees(code)


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("floats(2, dtype=torch.cdouble) < 1", ["lt", "complex128"]),
        ("floats(2).isclose(floats(2).double())", ["float32", "float64"]),
        ("floats(2).isclose(floats(2), rtol=-1)", ["rtol", "-1"]),
    ],
)
def test_refuses(code, words):
    refuses(code, *words)
