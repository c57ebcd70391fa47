"""Lightning starts a second process, and trains with automatic and with manual optimisation."""

import lightning as L
import torch
from reporting import digest, show
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


class Classifier(L.LightningModule):
    def __init__(self, is_automatic):
        super().__init__()
        self.automatic_optimization = is_automatic
        self.net = nn.Sequential(nn.Linear(4, 16), nn.BatchNorm1d(16), nn.Tanh(), nn.Linear(16, 2))

    def training_step(self, batch, index):
        loss = nn.functional.cross_entropy(self.net(batch[0]), batch[1])
        if not self.automatic_optimization:
            self.optimizers().zero_grad()
            self.manual_backward(loss)
            self.optimizers().step()
        return loss

    def validation_step(self, batch, index):
        loss = nn.functional.cross_entropy(self.net(batch[0]), batch[1])
        self.log("loss", loss, sync_dist=True)
        self.losses = self.all_gather(loss)

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.1, momentum=0.9)


if __name__ == "__main__":
    L.seed_everything(0, verbose=False)
    points = torch.randn(128, 4)
    batches = DataLoader(TensorDataset(points, (points.sum(1) > 0).long()), 16, shuffle=True)
    for is_automatic in (True, False):
        model = Classifier(is_automatic)
        trainer = L.Trainer(
            accelerator="cpu", devices=2, strategy="ddp", max_epochs=2, logger=False,
            accumulate_grad_batches=2 if is_automatic else 1,
            enable_progress_bar=False, enable_model_summary=False,
        )  # fmt: skip
        trainer.fit(model, batches, batches)
        (tested,) = trainer.validate(model, batches, ckpt_path="best", verbose=False)
        if trainer.is_global_zero:
            digest(f"weights_{is_automatic}", *model.parameters())
            show(f"losses_{is_automatic}", [tested["loss"], *model.losses])
