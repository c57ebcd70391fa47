import pytest

from tests.ops.elementwise import EDGES, PAIRS_OF_EDGES, each, operator_agrees
from tests.oracle import agrees, refuses, table

pytestmark = pytest.mark.usefixtures("both_paths")


@table("""
    logical_not | {}.relu()
    logical_and | {}.relu() | {}.relu()
    logical_or | {}.relu() | {}.relu()
    logical_xor | {}.relu() | {}.relu()
""")
def test_forms_and_gradients(code):
    operator_agrees(code)


@each("logical_not")
def test_edges(name):
    agrees(f"torch.{name}({EDGES})")


@each("logical_xor")
def test_pairs_of_edges(name):
    agrees(f"torch.{name}({PAIRS_OF_EDGES})")


@table("""
    x, y = ints(999, 70) - 500, ints(99, 70).byte(); x & y, x | y, x ^ y, ~x, ~y, 5 & y
    x, y = mask(70), mask(70); x & y, x | y, x ^ y, ~x, x ^ True
    x, y = (ints(200, 70) - 100).char(), (ints(14, 70) - 2).char(); x << y, x >> y
    x = ints(999, 70) - 500; x << 60, x >> 64, 1 << ints(70, 70)
    x = ints(99, 9); x &= 12; x |= 1; x ^= 6; x <<= 2; x >>= 1; x
""")
def test_agrees(code):
    agrees(code)


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("floats(2) & floats(2)", ["bitwise_and", "float32"]),
        ("floats(2).bitwise_not()", ["float32"]),
        ("mask(2).bitwise_or_(ints(5, 2))", ["int64", "bool"]),
    ],
)
def test_refuses(code, words):
    refuses(code, *words)
