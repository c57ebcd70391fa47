"""Long chains of objects die without overflowing the stack."""

import pytest

from tests.processes import printed_by

CHAIN = """
import threading, weakref, numpy as np, rushlight as torch

def run():
    root = np.ones(1)
    x, alive = torch.from_numpy(root){start}, weakref.ref(root)
    del root
    for _ in range(20_000):
        {link}
    x = y = None
    print(alive())

threading.stack_size(1 << 18)
threading.Thread(target=run).start()
"""


@pytest.mark.parametrize(
    ("start", "link"),
    [
        ("", "x = torch.from_numpy(x.numpy())"),
        ("", "x = torch.from_dlpack(x)"),
        ("", "y = torch.ones_like(x); y.grad = x; x = y"),
        (".requires_grad_()", "x = x.sin()"),
    ],
)
def test_a_long_chain_is_freed(start, link):
    assert printed_by(CHAIN.format(start=start, link=link)) == "None"
