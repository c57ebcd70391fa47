"""A small CNN on the digits: DataLoader, BatchNorm, a scheduler and a checkpoint round trip.

Weights and batch order come from NumPy, so only rng_* lines need PyTorch's exact random stream.
"""

import os
import tempfile

import numpy as np
import torch
import torch.nn as nn
import torch.nn.functional as F
from sklearn.datasets import load_digits
from torch.utils.data import DataLoader, Subset, TensorDataset


def show(name, t):
    print(f"{name}:", *(f"{v:.7g}" for v in torch.as_tensor(t).detach().flatten().tolist()))


def build():
    model = nn.Sequential(
        nn.Conv2d(1, 8, 3, padding=1, bias=False),
        nn.BatchNorm2d(8),
        nn.ReLU(inplace=True),
        nn.MaxPool2d(2),
        nn.Conv2d(8, 16, 3, padding=1, bias=False),
        nn.BatchNorm2d(16),
        nn.SiLU(),
        nn.AdaptiveAvgPool2d(2),
        nn.Flatten(),
        nn.Linear(64, 10),
    )
    optimizer = torch.optim.SGD(
        model.parameters(), lr=0.03, momentum=0.9, weight_decay=1e-4, nesterov=True
    )
    return model, optimizer, torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, T_max=4)


def train_epoch(model, optimizer, scheduler):
    model.train()
    total = 0.0
    for xb, yb in train:
        optimizer.zero_grad()
        loss = F.cross_entropy(model(xb.to(device)), yb.to(device), label_smoothing=0.05)
        loss.backward()
        optimizer.step()
        total += loss.item()
    scheduler.step()
    return total / len(train)


device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
rng = np.random.RandomState(0)
digits = load_digits()
data = TensorDataset(
    torch.tensor(digits.images / 16).float().unsqueeze(1), torch.tensor(digits.target)
)
train = DataLoader(data, batch_size=128, sampler=rng.permutation(1400).tolist(), drop_last=True)
test = DataLoader(Subset(data, range(1400, len(data))), batch_size=150)

torch.manual_seed(0)
model, optimizer, scheduler = build()
show("rng_default_init", model[0].weight[0, 0, 0])
show("rng_shuffle", next(iter(DataLoader(data, batch_size=10, shuffle=True)))[1])
with torch.no_grad():
    for p in model.parameters():
        if p.dim() > 1:
            p.copy_(torch.from_numpy(rng.normal(0, p[0].numel() ** -0.5, tuple(p.shape))))
nn.init.zeros_(model[-1].bias)
model.to(device)
show("losses", [train_epoch(model, optimizer, scheduler) for _ in range(2)])

with tempfile.TemporaryDirectory() as folder:
    path = os.path.join(folder, "checkpoint.pt")
    torch.save([part.state_dict() for part in (model, optimizer, scheduler)], path)
    resumed = build()
    resumed[0].to(device)
    for part, state in zip(resumed, torch.load(path, map_location="cpu", weights_only=True)):
        part.load_state_dict(state)
show("continued_and_resumed", [train_epoch(model, optimizer, scheduler), train_epoch(*resumed)])
show("learning_rate", resumed[2].get_last_lr())
show("running_var", model[1].running_var)
show("batches_tracked", model[1].num_batches_tracked)

model.eval()
with torch.no_grad():
    logits = torch.cat([model(xb.to(device)).cpu() for xb, _ in test])
show("test_loss", nn.CrossEntropyLoss()(logits, data.tensors[1][1400:]))
show("test_correct", (logits.argmax(1) == data.tensors[1][1400:]).sum())
