"""Corners of the native call path, where PyTorch shows the right answer."""

import pytest

from tests.oracle import agrees, refuses


@pytest.mark.parametrize(
    "code",
    [
        "torch.empty(0, 2**62)[:, 2**62 - 10**8 :].resize_(5).shape",
        "x = torch.ones(4).as_strided((1,), (2**61,))[1:]; torch.add(torch.ones(5), 1, out=x)",
    ],
)
def test_an_empty_view_cannot_grow_at_an_offset_that_overflows(code):
    refuses(code, "overflows")


@pytest.mark.parametrize("view", ["x.view(torch.int32)", "x.t()", "x.t().reshape(-1)"])
@pytest.mark.parametrize("made_in_mode", [True, False])
def test_a_view_is_an_inference_tensor_on_every_call_or_on_none(view, made_in_mode, both_paths):
    agrees(
        f"with torch.inference_mode({made_in_mode}): x = torch.ones(3, 7)\n"
        f"with torch.inference_mode({not made_in_mode}):\n"
        f"    flags = [{view}.is_inference() for _ in range(2)]\n"
        "flags"
    )


@pytest.mark.parametrize("count", [3, 4, 5, 101, 102, 103, 130])
@pytest.mark.parametrize("ndim", [2, 64])
def test_calls_around_the_longest_that_is_remembered(count, ndim):
    parts = f"[floats(*[1] * {ndim - 1}, 2) for _ in range({count})]"
    agrees(f"parts = {parts}; [torch.cat(x, -1).flatten() for x in (parts, parts[::-1])]")


def test_spread_sizes_are_not_mistaken_for_earlier_ones():
    agrees("[torch.empty(i, j, device='meta').shape for i in range(240, 270) for j in range(30)]")
