"""A small Mask R-CNN computes its losses and gradients, and then detects."""

import torch
from reporting import digest, show
from torch import nn
from torchvision.models.detection import MaskRCNN
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.ops import MultiScaleRoIAlign

torch.manual_seed(0)
torch.set_default_dtype(torch.float64)  # or near ties would rank the proposals differently
backbone = nn.Sequential(nn.Conv2d(3, 8, 3, 2), nn.ReLU(), nn.Conv2d(8, 8, 3, 2))
backbone.out_channels = 8
model = MaskRCNN(
    backbone,
    num_classes=3,
    min_size=64,
    max_size=96,
    rpn_anchor_generator=AnchorGenerator(((16, 32),), ((0.5, 1.0),)),
    rpn_post_nms_top_n_train=20,
    rpn_post_nms_top_n_test=20,
    box_detections_per_img=4,
    box_roi_pool=MultiScaleRoIAlign(["0"], 3, 2),
    mask_roi_pool=MultiScaleRoIAlign(["0"], 4, 2),
)
images, mask = [torch.rand(3, 60, 80), torch.rand(3, 70, 50)], torch.zeros(1, 70, 80)
mask[:, 10:40, 8:30] = 1
target = {"boxes": torch.tensor([[8.0, 10, 30, 40]]), "labels": torch.tensor([2])}
losses = model(images, [target | {"masks": mask[:, : x.size(1), : x.size(2)]} for x in images])
sum(losses.values()).backward()
show("losses", torch.stack(list(losses.values())))
digest("gradient", backbone[0].weight.grad)
for number, found in enumerate(model.eval()(images)):
    show(f"boxes {number}", found["boxes"])
    digest(f"found {number}", found["labels"], found["scores"], found["masks"])
