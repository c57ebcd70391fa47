"""k-means with farthest-point initialisation on the wine data, then silhouette and purity."""

import torch
from sklearn.datasets import load_wine


def show(name, t):
    print(f"{name}:", *(f"{v:.7g}" for v in torch.as_tensor(t).flatten().tolist()))


data = load_wine()
x = torch.tensor(data.data, dtype=torch.float32)
y = torch.from_numpy(data.target)
x = (x - x.mean(0)) / x.std(0)
k = 3

centers = x[:1].clone()
while len(centers) < k:
    far = torch.cdist(x, centers).min(dim=1).values.argmax()
    centers = torch.cat([centers, x[far].unsqueeze(0)])

for step in range(100):
    dist = (x[:, None, :] - centers[None]).pow(2).sum(-1)
    labels = dist.argmin(1)
    counts = torch.bincount(labels, minlength=k)
    new = torch.zeros_like(centers).index_add_(0, labels, x) / counts.clamp(min=1).unsqueeze(1)
    if torch.allclose(new, centers, atol=1e-6):
        break
    centers = new

member = torch.eye(k)[labels]
total = torch.cdist(x, x) @ member
own = total.gather(1, labels[:, None]).squeeze(1) / (counts[labels] - 1)
other = (total / counts).masked_fill(member.bool(), float("inf")).amin(1)
confusion = torch.zeros(k, k, dtype=torch.long)
confusion.index_put_((y, labels), torch.ones_like(y), accumulate=True)

show("steps", step)
show("sizes", torch.unique(labels, return_counts=True)[1])
show("inertia", dist.min(1)[0].sum())
show("center_norms", centers.norm(dim=1))
show("silhouette", ((other - own) / torch.maximum(own, other)).mean())
show("confusion", confusion)
show("distance_quantiles", torch.quantile(own, torch.tensor([0.1, 0.5, 0.9])))
show("majority_class", torch.stack([y[labels == c].mode().values for c in range(k)]))
