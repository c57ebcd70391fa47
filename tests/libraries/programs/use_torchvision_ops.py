"""Detection post-processing with torchvision.ops. nms and roi_align are compiled operators there."""

import torch
from reporting import show
from torchvision import ops

torch.manual_seed(0)
boxes = ops.box_convert(torch.rand(30, 4) * 20 + torch.tensor([10, 10, 8, 8]), "cxcywh", "xyxy")
boxes = ops.clip_boxes_to_image(boxes, (32, 32))
scores, classes = torch.rand(30), torch.randint(3, (30,))
show("iou", ops.box_iou(boxes[:2], boxes[2:5]))
show("giou_loss", ops.generalized_box_iou_loss(boxes[:15], boxes[15:], reduction="mean"))
show("focal_loss", ops.sigmoid_focal_loss(scores, (classes == 0).float(), reduction="sum"))
keep = ops.nms(boxes, scores, iou_threshold=0.3)
show("nms", keep)
show("batched_nms", ops.batched_nms(boxes, scores, classes, 0.3))
features = torch.randn(1, 2, 16, 16, requires_grad=True)
pooled = ops.roi_align(features, [boxes[keep[:2]]], output_size=2, spatial_scale=0.5, aligned=True)
pooled.square().sum().backward()
show("roi_align", pooled)
show("roi_align_grad", features.grad.norm())
