import pytest

from tests.ops.elementwise import EDGES, each, operator_agrees
from tests.oracle import agrees, refuses, table

pytestmark = pytest.mark.usefixtures("both_paths")


@table("""
    i0 | {} * 3
    special.i0e | {} * 3
    special.i1 | {} * 3
    special.i1e | {} * 3
    special.modified_bessel_i0 | {} * 3
    special.modified_bessel_i1 | {} * 3
    special.spherical_bessel_j0 | {} * 3
    special.modified_bessel_k0 | {}.abs() + 0.1
    special.modified_bessel_k1 | {}.abs() + 0.1
    special.scaled_modified_bessel_k0 | {}.abs() + 0.1
    special.scaled_modified_bessel_k1 | {}.abs() + 0.1
    special.bessel_j0 | {}.abs() + 0.1
    special.bessel_j1 | {}.abs() + 0.1
    special.bessel_y0 | {}.abs() + 0.1
    special.bessel_y1 | {}.abs() + 0.1
""")
def test_forms_and_gradients(code):
    operator_agrees(code)


def test_airy_ai():
    """In single precision only: PyTorch's doubles are right to about five digits."""
    agrees(f"torch.special.airy_ai(floats(3, 7) * 3), torch.special.airy_ai({EDGES}.float())")


@each("""
    i0 special.i0e special.i1 special.i1e special.modified_bessel_i0 special.modified_bessel_i1
    special.modified_bessel_k0 special.modified_bessel_k1 special.scaled_modified_bessel_k0
    special.scaled_modified_bessel_k1 special.spherical_bessel_j0
    special.bessel_j0 special.bessel_j1 special.bessel_y0 special.bessel_y1
""")
def test_edges(name):
    agrees(f"torch.{name}({EDGES})")


@table("""
    x = leaf(3) * 0; torch.special.i1(x), torch.special.i1e(x), torch.special.i0e(x)
    ints(9, 5).i0(), floats(9, dtype=torch.bfloat16).i0(), torch.special.airy_ai(x=floats(3))
""")
def test_agrees(code):
    agrees(code)


@pytest.mark.parametrize(
    ("code", "words"), [("floats(2, dtype=torch.cdouble).i0()", ["i0", "complex128"])]
)
def test_refuses(code, words):
    refuses(code, *words)
