"""The edges of the operators that stand in for torchvision's. tests/libraries has their results."""

import math

import pytest

import rushlight as torch
from tests.oracle import table

for _name in ("_C", "image"):
    torch.ops.load_library(f"anywhere/torchvision/{_name}.so")
vision, image = torch.ops.torchvision, torch.ops.image
FEATURES = torch.arange(2 * 4 * 5 * 6.0).view(2, 4, 5, 6).sin()


def regions(*rows):
    return torch.tensor(rows, dtype=torch.float32).view(-1, 5)


def deformed(x=FEATURES, weight=(3, 4, 2, 2), offset=(2, 8, 4, 5), groups=1, moves=0.0):
    tensors = torch.ones(weight), torch.full(offset, moves), torch.ones(0), torch.zeros(weight[0])
    return vision.deform_conv2d(x, *tensors, 1, 1, 0, 0, 1, 1, groups, 1, False)


def test_another_library_is_refused(monkeypatch):
    monkeypatch.setattr(torch.ops, "_refused_libraries", set())
    with pytest.raises(OSError, match=r"torchaudio/_C\.so.*custom_op"):
        torch.ops.load_library("anywhere/torchaudio/_C.so")


@table("""
    vision.nms(torch.ones(2, 3), torch.ones(2), 0.5)  # nms.*dets.*2, 3
    vision.nms(torch.ones(2, 4), torch.ones(3), 0.5)  # 2 boxes and 3 scores
    vision.roi_align(FEATURES, regions([2, 0, 0, 1, 1]), 1.0, 2, 2, 2, True)  # image 2, of only 2
    vision.roi_align(FEATURES, regions([0, 0, 0, 1e9, 1e9]), 1.0, 2, 2, -1, True)  # samples
    vision.roi_pool(FEATURES, regions([-1, 0, 0, 1, 1]), 1.0, 2, 2)  # image -1
    vision.roi_pool(FEATURES, regions().double(), 1.0, 2, 2)  # same dtype
    vision.ps_roi_pool(FEATURES, regions(), 1.0, 3, 1)  # 4 channels
    deformed(offset=(2, 8, 4, 4))  # 'offset' must have the shape .2, 8, 4, 5.
    deformed(groups=2)  # cannot form 2 groups
    image.decode_image(torch.arange(9, dtype=torch.uint8), 0)  # no whole JPEG or PNG
    image.decode_png(image.encode_png(FEATURES[0, :3].byte(), 0)[:90], 0)  # no whole PNG
    image.encode_png(FEATURES[0].byte(), 6)  # 1 or 3 channels
    image.read_file("absent.png")  # absent.png
""")
def test_bad_input_is_named(code):
    with pytest.raises((RuntimeError, IndexError), match=code.partition("# ")[2]):
        eval(code)


def test_what_is_not_finite_stays_in_its_place():
    rois = regions([0, math.nan, 0, 2, 2], [0, 0, 0, 2, 2])
    features = FEATURES.clone()
    features[:, :, -1, -1] = math.inf
    for pooled in (
        vision.roi_align(features, rois, 1.0, 2, 2, -1, False),
        vision.roi_pool(features, rois, 1.0, 2, 2)[0],
    ):
        assert pooled[1].isfinite().all()
    assert deformed(moves=1e30).count_nonzero() == 0


def test_without_offsets_a_deformable_convolution_is_a_plain_one():
    torch.testing.assert_close(deformed(), torch.conv2d(FEATURES, torch.ones(3, 4, 2, 2)))
    assert deformed(FEATURES[:0], offset=(0, 8, 4, 5)).shape == (0, 3, 4, 5)


def test_the_sensitive_poolings_gradient_is_its_results_at_the_far_sides_too():
    rois, seed = regions([1, 2, 1, 9, 9]), torch.tensor([[[[1.0, 2], [3, 4]]]])
    pooled, mapping = vision.ps_roi_pool(FEATURES, rois, 1.0, 2, 2)
    gradient = vision._ps_roi_pool_backward(seed, rois, mapping, 1.0, 2, 2, *FEATURES.shape)
    torch.testing.assert_close((gradient * FEATURES).sum(), (pooled * seed).sum())
