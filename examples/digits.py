"""An ordinary PyTorch script: k-means on handwritten digits, then a classifier from autograd."""

import time

import torch
from matplotlib.figure import Figure
from sklearn.datasets import load_digits


def k_means(points, k):
    """Lloyd's iteration, from centres that are drawn far from each other (k-means++)."""
    centres = points[torch.randint(len(points), (1,))]
    while len(centres) < k:
        gaps = torch.cdist(points, centres).amin(1) ** 2
        centres = torch.cat([centres, points[torch.multinomial(gaps, 1)]])
    for _ in range(100):
        nearest = torch.cdist(points, centres).argmin(1)
        sizes = torch.bincount(nearest, minlength=k).clamp(min=1)
        moved = torch.zeros_like(centres).index_add_(0, nearest, points) / sizes[:, None]
        if torch.allclose(moved, centres):
            break
        centres = moved
    return centres, nearest


def predict(weights, images):
    w1, b1, w2, b2 = weights
    return (images @ w1 + b1).relu() @ w2 + b2


def train(images, labels, epochs=40, hidden=64, rate=0.2):
    weights = [torch.randn(64, hidden) / 8, torch.zeros(hidden)]
    weights += [torch.randn(hidden, 10) / hidden**0.5, torch.zeros(10)]
    for weight in weights:
        weight.requires_grad_()
    losses = []
    for _ in range(epochs):
        total = 0.0
        for batch in torch.randperm(len(images)).split(32):
            scores = predict(weights, images[batch]).log_softmax(1)
            loss = -scores.gather(1, labels[batch, None]).mean()
            loss.backward()
            with torch.no_grad():
                for weight in weights:
                    weight -= rate * weight.grad
                    weight.grad = None
            total += loss.item() * len(batch)
        losses.append(total / len(images))
    return weights, losses


def draw(centres, losses, path):
    figure = Figure(figsize=(9, 3.4), layout="constrained")
    left, right = figure.subplots(1, 2, width_ratios=(3, 2))
    sheet = centres.view(2, 5, 8, 8).permute(0, 2, 1, 3).reshape(16, 40)
    left.imshow(sheet.numpy(), cmap="gray_r")
    left.set(title="k-means centres", xticks=[], yticks=[])
    right.semilogy(range(1, len(losses) + 1), losses)
    right.set(title="training loss", xlabel="epoch")
    figure.savefig(path)


def main():
    torch.manual_seed(0)
    digits = load_digits()
    images = torch.tensor(digits.data, dtype=torch.float32) / 16
    labels = torch.from_numpy(digits.target)
    print(f"{torch.__name__} {torch.__version__}: {len(images)} digits of 8x8 pixels")

    start = time.perf_counter()
    centres, nearest = k_means(images, 10)
    elapsed = time.perf_counter() - start
    votes = torch.bincount(nearest * 10 + labels, minlength=100).view(10, 10)
    print(f"k-means:    {votes.amax(1).sum() / len(images):.1%} purity in {elapsed * 1e3:.0f} ms")

    taught, held_out = torch.randperm(len(images)).split(1400)
    start = time.perf_counter()
    weights, losses = train(images[taught], labels[taught])
    elapsed = time.perf_counter() - start
    right = predict(weights, images[held_out]).argmax(1) == labels[held_out]
    print(f"classifier: {right.float().mean():.1%} accuracy in {elapsed * 1e3:.0f} ms")

    draw(centres, losses, "digits.png")
    print("saved digits.png")


if __name__ == "__main__":
    main()
