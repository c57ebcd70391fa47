"""Corners of the native call path, where PyTorch shows the right answer."""

import pytest

from tests.oracle import agrees


@pytest.mark.parametrize(
    "code",
    [
        "torch.empty(0, 2**62)[:, 2**62 - 10**8 :].resize_(5).shape",
        "x = torch.ones(4).as_strided((1,), (2**61,))[1:]; torch.add(torch.ones(5), 1, out=x)",
    ],
)
def test_an_empty_view_cannot_grow_at_an_offset_that_overflows(code):
    agrees(code)
