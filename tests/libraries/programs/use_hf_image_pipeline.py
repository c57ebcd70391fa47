"""The image-classification pipeline of transformers on a PIL picture, with the default image processor."""

import numpy as np
from PIL import Image
from reporting import show
from transformers import AutoImageProcessor, pipeline

rows, columns = np.mgrid[:240, :320]
picture = Image.fromarray(
    np.stack([rows, columns // 2, (rows * columns) // 97], -1).astype(np.uint8)
)
pixels = AutoImageProcessor.from_pretrained("microsoft/resnet-50")(picture, return_tensors="pt")[
    "pixel_values"
]
show("pixel_shape", pixels.shape)
show("pixel_means", pixels.mean((0, 2, 3)))
classify = pipeline("image-classification", "microsoft/resnet-50")
answers = classify(picture, top_k=2)
show("labels", [classify.model.config.label2id[answer["label"]] for answer in answers])
