"""Sobol's sequence."""

from tests.oracle import agrees, refuses, table

ENGINE = "E = torch.quasirandom.SobolEngine; "


@table("""
    e = E(5); e.draw(), e.draw(200), e.reset().fast_forward(3).draw(2, dtype=torch.float64), repr(e)
    E(21201).fast_forward(300).draw(3, dtype=torch.float64), E(21201).sobolstate
    e = E(40, True, 7); e.draw_base2(3), e.draw_base2(3), e.draw(5000, dtype=torch.float64), repr(e)
    out = torch.empty(0); E(3, scramble=True).draw(4, out); out, torch.rand(1)
""")
def test_agrees(code):
    agrees(ENGINE + code)


@table("""
    E(0)
    E(21202)
    E(2).fast_forward(1).draw_base2(2)
    E(2).draw(-1)
""")
def test_refuses(code):
    refuses(ENGINE + code)
