"""An ordinary PyTorch script: trains a small CNN on handwritten digits, and plots its loss."""

import torch
from matplotlib.figure import Figure
from sklearn.datasets import load_digits
from torch import nn
from torch.utils.data import DataLoader, TensorDataset, random_split
from tqdm import tqdm

EPOCHS = 6

torch.manual_seed(0)
device = "cuda" if torch.cuda.is_available() else "cpu"
digits = load_digits()
images = torch.tensor(digits.images / 16, dtype=torch.float32).unsqueeze(1)
training, held_out = random_split(TensorDataset(images, torch.tensor(digits.target)), [0.8, 0.2])
batches = DataLoader(training, batch_size=32, shuffle=True)


def stage(channels_in, channels_out):
    convolution = nn.Conv2d(channels_in, channels_out, 3, padding=1, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(channels_out), nn.ReLU(), nn.MaxPool2d(2))


model = nn.Sequential(
    stage(1, 16), stage(16, 32), nn.Flatten(), nn.Dropout(0.2), nn.Linear(128, 10)
)
optimizer = torch.optim.AdamW(model.to(device).parameters())
schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.01, EPOCHS * len(batches))

losses = []
with tqdm(total=EPOCHS * len(batches), unit="batch") as progress:
    for _ in range(EPOCHS):
        for inputs, labels in batches:
            loss = nn.functional.cross_entropy(model(inputs.to(device)), labels.to(device))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
            losses.append(loss.item())
            progress.set_postfix(loss=f"{losses[-1]:.3f}", refresh=False)
            progress.update()

inputs, labels = held_out[list(range(len(held_out)))]
with torch.no_grad():
    guesses = model.eval()(inputs.to(device)).argmax(1).cpu()
print(f"{(guesses == labels).float().mean():.1%} accuracy on {len(labels)} held-out digits")

axes = Figure(figsize=(6, 3.5), layout="constrained").subplots()
axes.semilogy(losses)
axes.set(xlabel="step", ylabel="cross entropy")
axes.figure.savefig("loss.png")
print("The loss is plotted in loss.png")
