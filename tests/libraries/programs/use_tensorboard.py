"""SummaryWriter logs a training run, and TensorBoard's own reader reads it back."""

import tempfile

import torch
from reporting import show
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.utils.tensorboard import SummaryWriter

torch.manual_seed(0)
x, model = torch.randn(64, 3), torch.nn.Linear(3, 1)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
with tempfile.TemporaryDirectory() as folder:
    with SummaryWriter(folder) as writer:
        for step in range(5):
            loss = (model(x) - x.sum(1, keepdim=True)).square().mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            writer.add_scalar("loss/train", loss, step)
            writer.add_histogram("weight", model.weight, step)
        writer.add_image("picture", torch.rand(3, 8, 12), 0)
        writer.add_text("note", "five steps", 0)
        writer.add_hparams({"lr": 0.1}, {"final": loss.item()})
    events = EventAccumulator(folder, {"histograms": 0}).Reload()
show("losses", [event.value for event in events.Scalars("loss/train")])
histogram = events.Histograms("weight")[-1].histogram_value
show("histogram", [histogram.min, histogram.max, histogram.num])
show("picture", [events.Images("picture")[0].height, events.Images("picture")[0].width])
