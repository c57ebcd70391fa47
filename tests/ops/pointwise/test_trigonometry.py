import pytest

from tests.ops.elementwise import EDGES, PAIRS_OF_EDGES, each, operator_agrees
from tests.oracle import agrees, refuses, table

pytestmark = pytest.mark.usefixtures("both_paths")


@table("""
    sin | {}
    cos | {}
    tan | {}
    atan | {}
    sinh | {}
    cosh | {}
    tanh | {}
    asinh | {}
    sinc | {}
    deg2rad | {}
    rad2deg | {}
    asin | {}.tanh()
    acos | {}.tanh()
    atanh | {}.tanh()
    acosh | {}.abs() + 1.1
    atan2 | {} | {}
""")
def test_forms_and_gradients(code):
    operator_agrees(code)


@each("""
    sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh sinc
""")
def test_edges(name):
    agrees(f"torch.{name}({EDGES})")


@each("atan2")
def test_pairs_of_edges(name):
    agrees(f"torch.{name}({PAIRS_OF_EDGES})")


@each("""
    sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh sinc
""")
def test_complex_inputs(name):
    agrees(f"torch.{name}(leaf(9, dtype=torch.cdouble))")


@table("""
    ints(9, 5).sin(), floats(40, dtype=torch.half).tanh()
    (leaf(3) * 0).atan2(leaf(3) * 0).detach(), ints(9, 3).atan2(ints(9, 3))
    (leaf(9) * 0.01).sinc()
""")
def test_agrees(code):
    agrees(code)


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("floats(2, dtype=torch.cfloat).deg2rad()", ["deg2rad", "complex64"]),
        ("ints(5, 2).cos_()", ["float32", "int64"]),
    ],
)
def test_refuses(code, words):
    refuses(code, *words)
