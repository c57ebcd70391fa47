"""timm's quick start: a pretrained ResNet-18 with its own preprocessing, features, and fine-tuning."""

import numpy as np
import timm
import timm.optim
import torch
from PIL import Image
from reporting import show

torch.manual_seed(0)
model = timm.create_model("resnet18.a1_in1k", pretrained=True).eval()
transform = timm.data.create_transform(
    **timm.data.resolve_model_data_config(model), is_training=False
)
rows, columns = np.mgrid[:240, :320]
picture = Image.fromarray(
    np.stack([rows, columns // 2, (rows * columns) // 97], -1).astype(np.uint8)
)
batch = transform(picture).unsqueeze(0)
with torch.no_grad():
    top = model(batch).softmax(1).topk(5)
    show("features", model.forward_features(batch).mean())
show("top_classes", top.indices)
show("top_probabilities", top.values)

vit = timm.create_model(
    "vit_tiny_patch16_224", img_size=32, depth=2, num_classes=3, drop_path_rate=0.1
)
optimizer = timm.optim.create_optimizer_v2(vit, "adamw", lr=1e-4, weight_decay=0.05)
average = timm.utils.ModelEmaV3(vit, decay=0.5)
images, labels = torch.randn(6, 3, 32, 32), torch.arange(6) % 3
losses = []
for step in range(3):
    loss = torch.nn.functional.cross_entropy(vit(images), labels)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    average.update(vit)
    losses.append(loss.item())
show("vit_losses", losses)
show("ema_logits", average.module(images[:1]))
