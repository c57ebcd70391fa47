"""Lightning with averaged weights, pruning, workers, mixed precision, metrics and a profiler."""

import contextlib
import io
import tempfile

import lightning as L
import torch
from lightning.pytorch import callbacks
from reporting import show
from torch import nn
from torch.utils.data import DataLoader, TensorDataset
from torchmetrics import MeanAbsoluteError


class Regressor(L.LightningModule):
    def __init__(self, width=6):
        super().__init__()
        self.save_hyperparameters()
        self.net = nn.Sequential(nn.Linear(3, width), nn.BatchNorm1d(width), nn.Linear(width, 1))
        self.error = MeanAbsoluteError()

    def training_step(self, batch):
        return nn.functional.mse_loss(self.net(batch[0]), batch[1])

    def validation_step(self, batch):
        self.error.update(self.net(batch[0]), batch[1])
        self.log("error", self.error)

    def configure_optimizers(self):
        optimizer = torch.optim.SGD(self.parameters(), 0.05, momentum=0.5)
        return [optimizer], [torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.9)]


L.seed_everything(0, workers=True, verbose=False)
points = torch.randn(32, 3)
data = TensorDataset(points, points.sum(1, True))
for name, options in {
    "swa": {"callbacks": callbacks.StochasticWeightAveraging(0.01, 2, 2)},
    "ema": {"callbacks": callbacks.EMAWeightAveraging(decay=0.8)},
    "pruned": {"callbacks": callbacks.ModelPruning("l1_unstructured", amount=0.1)},
    "clipped": {"gradient_clip_val": 0.5, "accumulate_grad_batches": 2, "profiler": "pytorch"},
    "mixed": {"precision": "bf16-mixed"},
}.items():
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        trainer = L.Trainer(max_epochs=4, default_root_dir=folder, **options)
        workers = {"num_workers": 1, "persistent_workers": True} if name == "swa" else {}
        trainer.fit(Regressor(), DataLoader(data, 8, True, **workers), DataLoader(data, 16))
        trainer.save_checkpoint(f"{folder}/last.ckpt")
        loaded = Regressor.load_from_checkpoint(f"{folder}/last.ckpt")
    scale = 0.01 if name == "mixed" else 1  # bfloat16 has fewer digits than the comparison
    show(name, [x * scale for x in (trainer.callback_metrics["error"], *loaded.net[2].weight[0])])
