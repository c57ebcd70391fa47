"""torchmetrics in a plain loop: a collection for classification, and regression and image metrics."""

import torch
from reporting import show
from torchmetrics import MetricCollection
from torchmetrics.classification import (
    MulticlassAccuracy,
    MulticlassAUROC,
    MulticlassConfusionMatrix,
    MulticlassF1Score,
)
from torchmetrics.image import StructuralSimilarityIndexMeasure
from torchmetrics.regression import R2Score, SpearmanCorrCoef

torch.manual_seed(0)
metrics = MetricCollection(
    [
        kind(3)
        for kind in (
            MulticlassAccuracy,
            MulticlassF1Score,
            MulticlassAUROC,
            MulticlassConfusionMatrix,
        )
    ]
)
for step in range(4):
    labels = torch.randint(3, (25,))
    metrics.update((torch.randn(25, 3) + torch.eye(3)[labels]).softmax(1), labels)
for name, value in metrics.compute().items():
    show(name, value)
truth = torch.randn(50)
guess = truth + 0.5 * torch.randn(50)
show("r2_and_spearman", [R2Score()(guess, truth), SpearmanCorrCoef()(guess, truth)])
images = torch.rand(2, 3, 24, 24)
show("ssim", StructuralSimilarityIndexMeasure(data_range=1.0)(images * 0.75, images))
