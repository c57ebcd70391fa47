import pytest

from tests.ops.elementwise import EDGES, each, operator_agrees
from tests.oracle import agrees, refuses, table

pytestmark = pytest.mark.usefixtures("both_paths")


@table("""
    lgamma | {}.abs() + 0.1
    digamma | {}.abs() + 0.1
    special.psi | {}.abs() + 0.1
    special.gammaln | {}.abs() + 0.1
    mvlgamma | {}.abs() + 1.1 | 3
    special.zeta | 2.5 | {}.abs() + 0.1
""")
def test_forms_and_gradients(code):
    operator_agrees(code)


@each("lgamma digamma")
def test_edges(name):
    agrees(f"torch.{name}({EDGES})")


@table("""
    x = leaf(9).abs() + 2; [torch.polygamma(n, x) for n in range(5)]
    x = leaf(9).sigmoid() - 3; x.polygamma(2), x.clone().polygamma_(3), x.lgamma()
    torch.special.polygamma(1, ints(9, 5) + 1), torch.polygamma(2, floats(3), out=torch.empty(3))
    torch.special.zeta(torch.tensor([0.5, 1, 2, 2.5, 3])[:, None], torch.tensor([-2.5, -1, 0, 1]))
    torch.special.zeta(floats(3).abs() + 1, 2)
    torch.special.multigammaln(ints(9, 5) + 2, 2), floats(5, dtype=torch.half).abs().mvlgamma(1)
""")
def test_agrees(code):
    agrees(code)


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("floats(2).polygamma(-1)", ["'n'", "-1"]),
        ("floats(2).mvlgamma(0)", ["'p'", "0"]),
        ("mask(2).mvlgamma(1)", ["bool"]),
        ("(ints(5, 2) + 2).mvlgamma_(2)", ["int64"]),
        ("torch.special.zeta(leaf(2), 2).sum().backward()", ["zeta"]),
    ],
)
def test_refuses(code, words):
    refuses(code, *words)
