"""torchvision's boxes keep their format and canvas through copies, and an SSD computes its losses."""

import copy
import pickle

import torch
from reporting import show
from torchvision import models, tv_tensors
from torchvision.transforms import v2

torch.manual_seed(0)
boxes = tv_tensors.BoundingBoxes([[1.0, 2, 5, 7]], format="XYXY", canvas_size=(9, 12))
copies = dict(
    detached=boxes.detach(),
    deep=copy.deepcopy(boxes),
    pickled=pickle.loads(pickle.dumps(boxes)),
    cast=boxes.to(torch.float64),
)
for name, other in copies.items():
    show(name, v2.functional.horizontal_flip(other))

detector = models.detection.ssdlite320_mobilenet_v3_large(
    weights=None, weights_backbone=None, num_classes=3
)
target = {"boxes": torch.tensor([[4.0, 4, 30, 40]]), "labels": torch.tensor([1])}
show(
    "ssd_losses", torch.stack(list(detector(list(torch.rand(2, 3, 64, 64)), [target] * 2).values()))
)
