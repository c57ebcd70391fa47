import pytest

from tests.ops.elementwise import EDGES, each, operator_agrees
from tests.oracle import agrees, refuses, table

pytestmark = pytest.mark.usefixtures("both_paths")


@table("""
    floor | {} * 5
    ceil | {} * 5
    trunc | {} * 5
    round | {} * 5
    frac | {} * 5
    nextafter | {} | {}
""")
def test_forms_and_gradients(code):
    operator_agrees(code)


@each("floor ceil trunc round frac")
def test_edges(name):
    agrees(f"torch.{name}({EDGES})")


@table("""
    (torch.arange(-9, 9) / 2).round(), ints(9, 3).floor()
    (leaf(9) * 99).round(decimals=1), (floats(9) * 999).round(decimals=-2)
""")
def test_agrees(code):
    agrees(code)


@pytest.mark.parametrize("target", ["inf", "-inf", "0.0", "1.0"])
@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_nextafter_steps_every_narrow_float(dtype, target):
    agrees(
        f"x = torch.arange(-2**15, 2**15).short().view(torch.{dtype}); x = x[~x.isnan()]; "
        f"x.nextafter(torch.full_like(x, {target})).view(torch.int16)"
    )


@table("""
    floats(99).nextafter(floats(99)).view(torch.int32)
    floats(99).double().nextafter(floats(99)).view(torch.int64)
""")
def test_nextafter_takes_one_step(code):
    agrees(code)


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("mask(2).floor()", ["floor", "bool"]),
        ("ints(5, 2).frac()", ["frac", "int64"]),
        ("ints(5, 2).nextafter(ints(5, 2))", ["nextafter", "int64"]),
        ("torch.ceil(floats(2), out=floats(2).double())", ["float64"]),
    ],
)
def test_refuses(code, words):
    refuses(code, *words)
