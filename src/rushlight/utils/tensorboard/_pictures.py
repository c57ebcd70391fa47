"""Tensors as arrays, and arrays as encoded pictures."""

from __future__ import annotations

import io
import math
from typing import Any

import numpy as np

from ..._base.dtypes import bfloat16
from ..._core import Tensor


def as_array(value: Any) -> Any:
    if isinstance(value, Tensor):
        return (value.float() if value.dtype is bfloat16 else value).numpy(force=True)
    if isinstance(value, np.ndarray):
        return value
    if np.isscalar(value):
        return np.array([value])
    raise NotImplementedError(f"expected a tensor, an array or a number, not {type(value)}")


def as_bytes(values: Any) -> Any:
    """Anything but uint8 runs from 0 to 1."""
    if values.dtype == np.uint8:
        return values
    return (values.astype(np.float32) * 255).clip(0, 255).astype(np.uint8)


def tiled(pictures: Any, columns: int) -> Any:
    """(pictures, height, width, channels) as one picture, in rows."""
    count, height, width, channels = pictures.shape
    rows = math.ceil(count / columns)
    filled = np.pad(pictures, [(0, rows * columns - count), (0, 0), (0, 0), (0, 0)])
    grid = filled.reshape(rows, columns, height, width, channels).swapaxes(1, 2)
    return grid.reshape(rows * height, columns * width, channels)


def as_picture(values: Any, dataformats: str) -> Any:
    """(height, width, 3 or 4) of uint8, from dims named by the letters N, C, H and W."""
    array, letters = as_bytes(as_array(values)), dataformats.upper()
    if array.ndim != len(letters) or not {*"HW"} <= {*letters} <= {*"NHWC"}:
        raise AssertionError(f"the shape {list(array.shape)} is not {dataformats!r}")
    lacking = "".join(letter for letter in "NC" if letter not in letters)
    array = np.einsum(f"{letters}{lacking}->NHWC", array.reshape(*array.shape, *[1] * len(lacking)))
    picture = tiled(array, min(len(array), 8))
    return picture.repeat(3, 2) if picture.shape[2] == 1 else picture


def as_png(picture: Any, rescale: float = 1, boxes: Any = None, labels: Any = None) -> bytes:
    """Each of the `boxes` is (left, top, right, bottom), and is drawn with its label."""
    from PIL import Image, ImageDraw

    image, file = Image.fromarray(picture), io.BytesIO()
    for number, (left, top, right, bottom) in enumerate([] if boxes is None else boxes.tolist()):
        pen = ImageDraw.Draw(image)
        corners = [(left, top), (left, bottom), (right, bottom), (right, top), (left, top)]
        pen.line(corners, "red", 2)
        if labels:
            area = pen.textbbox((left, bottom), labels[number], anchor="lb")
            pen.rectangle(area, "red")
            pen.text((left, bottom), labels[number], "black", anchor="lb")
    size = int(image.width * rescale), int(image.height * rescale)
    image.resize(size, Image.Resampling.LANCZOS).save(file, "PNG")
    return file.getvalue()


def as_gif(frames: list[Any], fps: float) -> bytes:
    from PIL import Image

    (first, *rest), file = map(Image.fromarray, frames), io.BytesIO()
    first.save(file, "GIF", save_all=True, append_images=rest, duration=1000 / fps, loop=0)
    return file.getvalue()


def rendered(figure: Any, close: bool) -> Any:
    """A figure of Matplotlib's as (height, width, 3)."""
    from matplotlib import pyplot
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    canvas: Any = FigureCanvasAgg(figure)
    canvas.draw()
    picture = np.array(canvas.buffer_rgba())[..., :3]
    if close:
        pyplot.close(figure)
    return picture
