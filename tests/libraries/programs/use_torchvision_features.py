"""Features from inside torchvision's and timm's models, by torch.fx."""

import copy

import timm
import torch
import torchvision
from reporting import digest
from torchvision.models.feature_extraction import create_feature_extractor, get_graph_node_names

torch.manual_seed(0)
images = torch.randn(2, 3, 32, 32)
MODELS = {
    "resnet": (torchvision.models.resnet18(), ["layer1.1.add", "layer2", "flatten"]),
    "mobilenet": (torchvision.models.mobilenet_v3_small(), ["features.0", "features.1"]),
    "vit": (torchvision.models.VisionTransformer(32, 8, 2, 2, 16, 32), ["encoder.ln", "getitem_5"]),
    "swin": (
        torchvision.models.SwinTransformer([2, 2], 8, [2], [2], [4, 4]),
        ["features.1", "norm"],
    ),
    "timm": (timm.create_model("test_convnext"), ["stages.1.blocks.0.mlp.fc2", "head"]),
}
for name, (model, nodes) in MODELS.items():
    names = get_graph_node_names(model)[1]
    print(name, len(names), sum(map(len, names)))
    extractor = copy.deepcopy(create_feature_extractor(model, nodes)).eval()
    digest(name, *extractor(images).values())
