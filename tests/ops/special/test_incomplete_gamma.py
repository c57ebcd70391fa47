import pytest

from tests.ops.elementwise import PAIRS_OF_EDGES, each
from tests.oracle import agrees, refuses, table

pytestmark = pytest.mark.usefixtures("both_paths")


@each("igamma igammac")
def test_pairs_of_edges(name):
    agrees(f"torch.{name}({PAIRS_OF_EDGES})")


@table("""
    floats(3, 1).abs().double().igamma(leaf(4).abs())
    floats(3, 1).abs().double().igammac(leaf(4).abs())
    floats(9).abs().igamma_(floats(9).abs()), floats(9).abs().igammac_(ints(4, 9))
    torch.special.gammainc(floats(9).abs() * 50, floats(9).abs() * 50, out=torch.empty(9))
    torch.special.gammaincc(floats(9, dtype=torch.half).abs(), floats(9, dtype=torch.half).abs())
""")
def test_agrees(code):
    agrees(code)


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("ints(5, 2).igamma(ints(5, 2))", ["igamma", "int64"]),
        ("leaf(2).igammac(floats(2)).sum().backward()", ["igammac", "input"]),
    ],
)
def test_refuses(code, words):
    refuses(code, *words)
