import pytest

from tests.ops.elementwise import EDGES, each, operator_agrees
from tests.oracle import agrees, refuses, table

pytestmark = pytest.mark.usefixtures("both_paths")


@table("""
    angle | {}
    complex | {} | {}
""")
def test_forms_and_gradients(code):
    operator_agrees(code)


@each("angle isreal")
def test_edges(name):
    agrees(f"torch.{name}({EDGES})")


@each("angle conj_physical isreal")
def test_complex_inputs(name):
    agrees(f"torch.{name}(leaf(9, dtype=torch.cdouble))")


@table("""
    torch.polar(leaf(3, 1).abs(), leaf(4))
    x = floats(3); x.conj_physical() is x
    floats(3, dtype=torch.cfloat).conj_physical_(), (ints(5, 9) - 2).angle()
""")
def test_agrees(code):
    agrees(code)


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("torch.complex(floats(2), floats(2).double())", ["float32", "float64"]),
        ("torch.polar(ints(5, 2), ints(5, 2))", ["abs", "int64"]),
    ],
)
def test_refuses(code, words):
    refuses(code, *words)
