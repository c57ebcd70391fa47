"""timm's optimizers, which are written in _foreach functions, its augmentation and its loader."""

import numpy as np
import timm
import timm.optim
import torch
from reporting import digest, show
from timm.data import Mixup
from timm.data.loader import MultiEpochsDataLoader
from torch import nn
from torch.utils.data import TensorDataset

torch.manual_seed(0)
np.random.seed(0)
images, labels = torch.randn(8, 3, 32, 32), torch.arange(8) % 3
for name in ("adamwlegacy", "adan", "adopt", "lamb", "lion", "nadamw", "sgdw", "muon"):
    model = nn.Sequential(nn.Linear(32, 8), nn.Tanh(), nn.Linear(8, 3))
    options = {} if name in ("lamb", "muon") else {"foreach": True}
    optimizer = timm.optim.create_optimizer_v2(model, name, 0.01, 0.1, **options)
    for _ in range(3):
        optimizer.zero_grad()
        (loss := nn.functional.cross_entropy(model(images[:, 0, 0]), labels)).backward()
        optimizer.step()
    show(name, loss)

mixed = Mixup(0.8, 1.0, num_classes=3)
for batch in MultiEpochsDataLoader(TensorDataset(images, labels), 8):
    digest("mixed", *mixed(*batch))
for name in ("test_convnext", "test_efficientnet", "test_mambaout", "test_nfnet", "test_vit"):
    model = timm.create_model(name, num_classes=3, **{"img_size": 32} if "vit" in name else {})
    digest(name, model(images))
