"""Lightning with nothing switched off (model summary, TensorBoard, checkpoints), resuming, and Fabric."""

import contextlib
import io
import os
import tempfile

import lightning as L
import torch
from reporting import show
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


class Classifier(L.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(4, 8), nn.Tanh(), nn.Linear(8, 3))
        self.example_input_array = torch.ones(2, 4)

    def forward(self, x):
        return self.net(x)

    def training_step(self, batch, index):
        loss = nn.functional.cross_entropy(self(batch[0]), batch[1])
        self.log("loss", loss)
        return loss

    def predict_step(self, batch, index):
        return self(batch[0])

    def configure_optimizers(self):
        return torch.optim.AdamW(self.parameters(), 0.01)


torch.manual_seed(0)
points = torch.randn(64, 4)
batches = DataLoader(TensorDataset(points, points[:, :3].argmax(1)), 16, shuffle=True)
with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
    first = L.Trainer(max_epochs=2, default_root_dir=folder, log_every_n_steps=1)
    first.fit(Classifier(), batches)
    has_events = any(name.startswith("events.out") for name in os.listdir(first.log_dir))
    model, second = Classifier(), L.Trainer(max_epochs=4, default_root_dir=folder)
    second.fit(model, batches, ckpt_path=first.checkpoint_callback.best_model_path)
    predictions = second.predict(model, DataLoader(batches.dataset, 64))
show("has_events", has_events)
show("resumed", [second.global_step, *predictions[0][0].tolist()])

fabric = L.Fabric(accelerator="cpu")
layer = nn.Linear(4, 3)
layer, optimizer = fabric.setup(layer, torch.optim.SGD(layer.parameters(), 0.1))
for inputs, labels in fabric.setup_dataloaders(batches):
    optimizer.zero_grad()
    fabric.backward(nn.functional.cross_entropy(layer(inputs), labels))
    optimizer.step()
show("fabric", layer.weight[0])
