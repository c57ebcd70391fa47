"""torchvision's compiled operators and their gradients, on regions that also leave the image."""

import itertools

import torch
from reporting import digest, show
from torchvision import ops

torch.manual_seed(0)
corners = torch.rand(40, 2) * 50 - 8
rois = torch.cat([torch.randint(2, (40, 1)), corners, corners + torch.rand(40, 2) * 30], 1)
rois[:3, 1:] = torch.tensor([[5.0, 5, 5, 5], [1, 3, 9, 7], [-30, -30, -20, -20]])
features = torch.randn(2, 12, 17, 21, requires_grad=True)


def with_gradients(name, result, *inputs):
    digest(name, result, *torch.autograd.grad(result, inputs, torch.randn_like(result)))


for ratio, aligned in itertools.product([-1, 2], [False, True]):
    result = ops.roi_align(features, rois, (3, 2), 0.5, ratio, aligned)
    with_gradients(f"roi_align {ratio} {aligned}", result, features)
with_gradients("roi_pool", ops.roi_pool(features, rois, (3, 2), 0.5), features)
for ratio in (-1, 2):
    result = ops.ps_roi_align(features, rois[1:], (3, 2), 0.5, ratio)
    with_gradients(f"ps_roi_align {ratio}", result, features)
digest("ps_roi_pool", ops.ps_roi_pool(features, rois, (3, 2), 0.5))
inner = rois.clamp_max(28)  # at an image's far sides, torchvision's gradient is not its result's
with_gradients("inner ps_roi_pool", ops.ps_roi_pool(features, inner, (3, 2), 0.5), features)
for name in ("roi_align", "roi_pool", "ps_roi_align", "ps_roi_pool"):
    show(f"no regions for {name}", getattr(ops, name)(features, rois[:0], 2).shape)
with torch.autocast("cpu"):
    digest("autocast", ops.roi_align(features.bfloat16(), rois, 2))

for name, spread, is_modulated in [("still", 0, False), ("moved", 2, True)]:
    layer = ops.DeformConv2d(12, 4, (3, 2), (2, 1), (1, 2), (1, 2), groups=2)
    offsets = (spread * torch.randn(2, 36, 9, 23)).requires_grad_()
    masks = [torch.rand(2, 18, 9, 23, requires_grad=True)] * is_modulated
    inputs = features, offsets, *masks
    with_gradients(f"deformable {name}", layer(*inputs), *inputs, *layer.parameters())

corners = torch.rand(1500, 2) * 100
boxes, scores = torch.cat([corners, corners + 20], 1), torch.randint(200, (1500,)) / 200
for threshold in (0.0, 0.3, 0.7):
    digest(f"nms {threshold}", ops.nms(boxes, scores, threshold))
show("nms of nothing", ops.nms(boxes[:0], scores[:0], 0.5).shape)

turned = torch.rand(12, 5) * torch.tensor([10, 10, 12, 12, 360])
turned[1], turned[2] = turned[0], turned[0] * torch.tensor([1, 1, 0.5, 0.5, 1])
digest("rotated", ops.box_iou(turned, turned[:9], fmt="cxcywhr"))
