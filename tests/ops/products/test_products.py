import pytest

from tests.oracle import agrees, refuses, table

pytestmark = pytest.mark.usefixtures("both_paths")


@table("""
    leaf(3, 4) @ leaf(4, 5)
    leaf(2, 1, 3, 4) @ leaf(5, 4, 2)
    leaf(4) @ leaf(2, 4, 3)
    leaf(3, 4, dtype=torch.cdouble) @ leaf(4, dtype=torch.cdouble).conj()
    floats(70, 33).T @ floats(70, 129)[:, ::2]
    ints(9, 3, 4) @ ints(9, 4, 2)
    floats(3, 0) @ floats(0, 2)
""")
def test_agrees(code):
    agrees(code)


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("floats(2, 3) @ floats(2, 3)", ["matmul", "[2, 3]"]),
        ("torch.dot(floats(2, 2), floats(2))", ["dot", "input"]),
    ],
)
def test_refuses(code, words):
    refuses(code, *words)
