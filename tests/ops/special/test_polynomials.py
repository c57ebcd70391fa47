import pytest

from rushlight import special
from tests.oracle import agrees, refuses, table

pytestmark = pytest.mark.usefixtures("both_paths")


@pytest.mark.parametrize("name", [name for name in special.__all__ if "polynomial" in name])
@table("""
    f(leaf(9, 1), torch.arange(-2, 12))
    f(torch.tensor([-1.0, 0, 1]).double()[:, None], torch.tensor([-0.5, 2.7, 9, 70, 71]))
    f(floats(9), 3), f(0.5, ints(9, 4)), f(x=ints(3, 4), n=ints(4, 4), out=torch.empty(4))
""")
def test_agrees(name, code):
    agrees(f"f = torch.special.{name}; {code}")


@pytest.mark.parametrize(
    ("code", "words"),
    [
        (
            "torch.special.legendre_polynomial_p(floats(2, dtype=torch.cdouble), 2)",
            ["legendre", "complex128"],
        )
    ],
)
def test_refuses(code, words):
    refuses(code, *words)
