import pytest

from tests.ops.elementwise import EDGES, PAIRS_OF_EDGES, each, operator_agrees
from tests.oracle import agrees, refuses, table

pytestmark = pytest.mark.usefixtures("both_paths")


@table("""
    exp | {}
    exp2 | {}
    expm1 | {}
    sigmoid | {}
    log | {}.abs() + 0.1
    log2 | {}.abs() + 0.1
    log10 | {}.abs() + 0.1
    log1p | {}.abs() + 0.1
    special.entr | {}.abs() + 0.1
    logaddexp | {} | {}
    logaddexp2 | {} | {}
    xlogy | {} | {}.abs() + 0.1
    special.xlog1py | {} | {}.abs() + 0.1
    logit | {}.sigmoid()
    logit | {} | 0.1
""")
def test_forms_and_gradients(code):
    operator_agrees(code)


@each("""
    exp exp2 expm1 log log2 log10 log1p sigmoid logit special.entr
""")
def test_edges(name):
    agrees(f"torch.{name}({EDGES})")


@each("logaddexp logaddexp2 xlogy special.xlog1py")
def test_pairs_of_edges(name):
    agrees(f"torch.{name}({PAIRS_OF_EDGES})")


@each("exp exp2 expm1 log log2 log10 log1p sigmoid")
def test_complex_inputs(name):
    agrees(f"torch.{name}(leaf(9, dtype=torch.cdouble))")


@table("""
    ints(9, 5).exp(), mask(5).log1p(), floats(40, dtype=torch.bfloat16).sigmoid()
    torch.xlogy(2, leaf(3).abs()), torch.xlogy(leaf(3), 2)
    leaf(5, dtype=torch.cdouble).logaddexp(leaf(5, dtype=torch.cdouble))
    (leaf(9) * 99).frexp(), torch.tensor([0.0, 1e-42, inf]).frexp()
""")
def test_agrees(code):
    agrees(code)


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("ints(5, 2).exp_()", ["float32", "int64"]),
        ("ints(5, 2).frexp()", ["frexp", "int64"]),
        ("torch.xlogy(2, 3)", ["Tensor"]),
    ],
)
def test_refuses(code, words):
    refuses(code, *words)
