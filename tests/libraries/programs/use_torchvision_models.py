"""Transfer learning with torchvision's ResNet-18, and a forward pass of three other families."""

import torch
from reporting import show
from torch import nn
from torchvision import models

torch.manual_seed(0)
images, labels = torch.randn(6, 3, 64, 64), torch.tensor([0, 1, 2, 0, 1, 2])
model = models.resnet18(weights=None)
for p in model.parameters():
    p.requires_grad = False
model.layer4.requires_grad_(True)
model.fc = nn.Linear(model.fc.in_features, 3)
optimizer = torch.optim.SGD(
    [p for p in model.parameters() if p.requires_grad], lr=1e-3, momentum=0.9
)
losses = []
for step in range(3):
    loss = nn.functional.cross_entropy(model(images), labels)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    losses.append(loss.item())
show("losses", losses)

for name in ["mobilenet_v3_small", "efficientnet_b0", "shufflenet_v2_x0_5"]:
    show(name, models.get_model(name, num_classes=4)(images)[0])
