import pytest

from tests.ops.elementwise import EDGES, PAIRS_OF_EDGES, each, operator_agrees
from tests.oracle import agrees, refuses, table

pytestmark = pytest.mark.usefixtures("both_paths")


@table("""
    maximum | {} | {}
    minimum | {} | {}
    fmax | {} | {}
    fmin | {} | {}
    clamp_min | {} | {}
    clamp_max | {} | {}
    clamp | {} | {} | {}
    clamp | {} | -0.5 | 0.5
    clamp | {} | None | 0.5
    nan_to_num | {}
    hardshrink | {} | 0.3
""")
def test_forms_and_gradients(code):
    operator_agrees(code)


@each("relu hardshrink nan_to_num")
def test_edges(name):
    agrees(f"torch.{name}({EDGES})")


@each("maximum minimum fmax fmin heaviside clamp")
def test_pairs_of_edges(name):
    agrees(f"torch.{name}({PAIRS_OF_EDGES})")


@table("""
    torch.where(mask(3, 1), leaf(4), leaf(3, 4)), torch.where(mask(4), 1, leaf(4))
    torch.where(mask(70), 2, 0.5), ints(9, 70).where(mask(70), 3), torch.where(mask(3, 4))
    leaf(3, 4).masked_fill(mask(4), 2), leaf(3, 4).masked_fill(mask(3, 1), leaf())
    floats(4).masked_fill_(mask(4), torch.tensor(3)), floats(4).masked_fill(mask(4), -inf)
    x = leaf(9); x.maximum(x), x.relu(), x.clone().relu_()
    ints(9, 70).clamp(2, 6), ints(9, 70).clamp(2.5), ints(9, 70).clamp(6, 2)
    torch.tensor([nan, inf, -inf], dtype=torch.half).nan_to_num(1, neginf=-2)
""")
def test_agrees(code):
    agrees(code)


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("floats(2).clamp()", ["min", "max"]),
        ("floats(2).masked_fill(ints(2, 2), 0)", ["mask", "int64"]),
        ("floats(2).masked_fill(mask(2), floats(2))", ["value", "[2]"]),
        ("ints(5, 2).byte().masked_fill(mask(2), 300)", ["300"]),
        ("ints(5, 2).byte().masked_fill(mask(2), torch.tensor(300))", ["300"]),
        ("floats(2).masked_fill(mask(2), torch.tensor(1j))", ["masked_fill"]),
        ("floats(2).heaviside(ints(2, 2))", ["dtype"]),
    ],
)
def test_refuses(code, words):
    refuses(code, *words)
