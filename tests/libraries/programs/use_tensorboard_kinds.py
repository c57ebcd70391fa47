"""Each kind of summary, as a checksum of the message that TensorBoard reads back."""

import io
import tempfile
import zlib
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from reporting import show
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader
from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData
from tensorboard.util.tensor_util import make_ndarray, make_tensor_proto
from torch.utils.tensorboard import SummaryWriter


def checksum(name, contents):
    show(name, list(zlib.crc32(contents).to_bytes(4)))


def pixels(contents):
    return np.array(Image.open(io.BytesIO(contents))).tobytes()


torch.manual_seed(0)
values, pictures = torch.randint(-99, 99, (50,)) / 8, torch.rand(10, 3, 6, 5)
with tempfile.TemporaryDirectory() as folder:
    with SummaryWriter(folder, purge_step=1) as writer:
        writer.add_scalar("plain", values[0], 3)
        writer.add_scalar("double", 0.1, 4, new_style=True, double_precision=True)
        writer.add_scalars("two/curves", {"a": 1, "b": np.float32(2)}, 5)
        writer.add_histogram("ten", values, 1, 10)
        writer.add_histogram("fewer", values, 1, 25, max_bins=6)
        writer.add_histogram_raw("raw", 0, 2, 3, 4, 5, [1, 2], [1, 2])
        writer.add_image("gray", pictures[0, 0], dataformats="HW")
        writer.add_images("grid", pictures)
        writer.add_images("bytes", (pictures[:3, :1] * 200).byte())
        writer.add_image_with_boxes("boxes", pictures[0], torch.tensor([[1, 1, 4, 4]]), rescale=2)
        writer.add_audio("sound", values / 20, sample_rate=8000)
        writer.add_text("words", "café")
        writer.add_pr_curve("curve", values > 0, torch.rand(50), num_thresholds=9)
        writer.add_mesh("mesh", pictures[0].mT[..., :3], faces=torch.tensor([[[0, 1, 2]]]))
        writer.add_custom_scalars({"c": {"m": ["Multiline", ["a"]], "b": ["Margin", [*"abc"]]}})
        settings = {"rate": 0.1, "name": "x", "is_on": True, "none": None}
        writer.add_hparams(settings, {"loss": 2}, {"name": ["x", "y"]}, "run")
        writer.add_embedding(values.view(10, 5), list("abcdefghij"), pictures[..., :5, :], 7)
    for path in sorted(Path(folder).rglob("*.*")):
        place = path.parent.relative_to(folder)
        if "tfevents" not in path.name:
            contents = path.read_bytes()
            checksum(
                f"{place} {path.name}", pixels(contents) if path.suffix == ".png" else contents
            )
            continue
        for event in LegacyEventFileLoader(str(path)).Load():
            for value in event.summary.value:
                if encoded := value.image.encoded_image_string:
                    value.image.encoded_image_string = pixels(encoded)
                if value.HasField("tensor"):  # which can be encoded in two ways
                    value.tensor.CopyFrom(make_tensor_proto(make_ndarray(value.tensor)))
                if (about := value.metadata.plugin_data).plugin_name == "hparams":  # a map's order
                    parsed = HParamsPluginData.FromString(about.content)
                    about.content = parsed.SerializeToString(deterministic=True)
                checksum(f"{place} {value.tag} {event.step}", value.SerializeToString())
