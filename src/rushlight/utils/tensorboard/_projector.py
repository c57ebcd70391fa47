"""The files of TensorBoard's projector of embeddings."""

from __future__ import annotations

import math
import posixpath
from typing import Any
from urllib.parse import quote

import numpy as np
from google.protobuf import text_format
from tensorboard.compat import tf
from tensorboard.plugins.projector.projector_config_pb2 import ProjectorConfig

from ._pictures import as_array, as_bytes, as_picture, as_png, tiled


def _table(rows: Any) -> bytes:
    return "".join("\t".join(map(str, row)) + "\n" for row in rows).encode()


def add_embedding(
    folder: str, tag: str, step: int, points: Any, labels: Any, header: Any, pictures: Any
) -> None:
    points = as_array(points)
    counts = [len(each) for each in (points, labels, pictures) if each is not None]
    if points.ndim != 2 or len(set(counts)) > 1:
        raise AssertionError(
            f"add_embedding(): 'mat' must be a matrix with a row for each label and picture, but "
            f"has the shape {list(points.shape)}, and they number {counts[1:]}"
        )
    if header is not None and labels is not None and len(header) != len(labels[0]):
        raise AssertionError(f"add_embedding(): the header {header} does not fit {labels[0]}")
    settings, index = ProjectorConfig(), posixpath.join(folder, "projector_config.pbtxt")
    if tf.io.gfile.exists(index):  # from this run, or from the one that it resumes
        with tf.io.gfile.GFile(index, "rb") as file:
            text_format.Parse(file.read(), settings)
    name, place = f"{tag}:{step:05}", f"{step:05}/{quote(tag, safe=' ')}"
    settings = ProjectorConfig(embeddings=[x for x in settings.embeddings if x.tensor_name != name])
    entry = settings.embeddings.add(tensor_name=name, tensor_path=f"{place}/tensors.tsv")
    files = {entry.tensor_path: _table(points.tolist())}
    if labels is not None:
        labels = labels.tolist() if hasattr(labels, "tolist") else labels
        entry.metadata_path = f"{place}/metadata.tsv"
        files[entry.metadata_path] = _table([header, *labels] if header else zip(labels))
    if pictures is not None:
        pictures = as_bytes(as_array(pictures)).transpose(0, 2, 3, 1)
        sheet = tiled(pictures, math.ceil(math.sqrt(len(pictures))))
        square = np.pad(sheet, [(0, max(sheet.shape[1] - len(sheet), 0)), (0, 0), (0, 0)])
        entry.sprite.image_path = f"{place}/sprite.png"
        entry.sprite.single_image_dim.extend([pictures.shape[2], pictures.shape[1]])
        files[entry.sprite.image_path] = as_png(as_picture(square, "HWC"))
    files[posixpath.basename(index)] = text_format.MessageToString(settings).encode()
    tf.io.gfile.makedirs(posixpath.join(folder, place))
    for path, contents in files.items():
        with tf.io.gfile.GFile(posixpath.join(folder, path), "wb") as file:
            file.write(contents)
