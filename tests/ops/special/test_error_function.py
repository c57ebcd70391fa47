import pytest

from tests.ops.elementwise import EDGES, each, operator_agrees
from tests.oracle import agrees, refuses, table

pytestmark = pytest.mark.usefixtures("both_paths")


@table("""
    erf | {}
    erfc | {}
    special.erfcx | {}
    special.ndtr | {}
    special.log_ndtr | {}
    erfinv | {}.tanh()
    special.ndtri | {}.sigmoid()
""")
def test_forms_and_gradients(code):
    operator_agrees(code)


@each("""
    erf erfc erfinv special.erfcx special.ndtr special.log_ndtr special.ndtri
""")
def test_edges(name):
    agrees(f"torch.{name}({EDGES})")


@table("""
    torch.special.log_ndtr(leaf(9) * 9), torch.special.log_ndtr(leaf(3) * 0)
    torch.special.erfcx(ints(9, 5)), torch.special.ndtr(floats(9, dtype=torch.half))
""")
def test_agrees(code):
    agrees(code)


@pytest.mark.parametrize(
    ("code", "words"), [("floats(2, dtype=torch.cdouble).erf()", ["erf", "complex128"])]
)
def test_refuses(code, words):
    refuses(code, *words)
