"""Reading and writing pictures, by Pillow. A picture is (channels, height, width)."""

from __future__ import annotations

import contextlib
import io
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..._base.dtypes import uint8
from ..._core import Tensor
from ..._tensor.numpy_bridge import from_numpy
from ...serialization._destination import writing_to
from .._extensions import operator

_UNCHANGED, _GRAY, _GRAY_ALPHA, _RGB, _RGB_ALPHA = range(5)
_DECODER = "(Tensor data, int mode, bool apply_exif_orientation=False) -> Tensor"
_ORIENTATION = 0x0112
# By EXIF's orientation: whether rows and columns are swapped, and then which of them are reversed.
_TURNS = {
    2: (0, [1]),
    3: (0, [0, 1]),
    4: (0, [0]),
    5: (1, []),
    6: (1, [1]),
    7: (1, [0, 1]),
    8: (1, [0]),
}
# Pillow keeps the high bytes of 16-bit colour. These of its raw modes give the low ones.
_LOW_BYTES = {"RGB;16B": "RGB;16L", "RGBA;16B": "RGBA;16L"}


def _bytes_of(data: Tensor) -> bytes:
    if data.dtype is not uint8 or data.ndim != 1 or not len(data):
        raise RuntimeError(
            f"expected a non empty 1-dimensional tensor of torch.uint8, not one of {data.dtype} "
            f"and the shape {list(data.shape)}"
        )
    return data.cpu().numpy().tobytes()


@contextlib.contextmanager
def _opened(data: Tensor, *formats: str) -> Iterator[Any]:
    from PIL import Image

    try:
        with Image.open(io.BytesIO(_bytes_of(data)), formats=formats) as picture:
            yield picture
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise RuntimeError(
            f"the data is no whole {' or '.join(formats)} picture: {error}"
        ) from None


def _with_raw_mode(data: Tensor, raw_mode: str) -> Any:
    with _opened(data, "PNG") as picture:
        picture.tile = [picture.tile[0]._replace(args=raw_mode)]
        return np.array(picture)


def _png_pixels(picture: Any, data: Tensor, mode: int) -> Any:
    raw_mode, clear = picture.tile[0].args, picture.info.get("transparency")
    if raw_mode == "LA;16B":
        return _with_raw_mode(data, "RGBA").view(">u2").astype(np.uint16)
    if raw_mode in _LOW_BYTES:
        return np.array(picture).astype(np.uint16) << 8 | _with_raw_mode(data, _LOW_BYTES[raw_mode])
    if picture.mode == "1" or (picture.mode == "P" and mode != _UNCHANGED):
        picture = picture.convert("L" if picture.mode == "1" else "RGBA")
    elif clear is not None and mode in (_GRAY_ALPHA, _RGB_ALPHA) and picture.mode in ("L", "RGB"):
        picture = picture.convert(f"{picture.mode}A")
    return np.array(picture)


def _jpeg_pixels(picture: Any, mode: int) -> Any:
    if mode in (_GRAY_ALPHA, _RGB_ALPHA):
        raise RuntimeError("a JPEG picture has no alpha channel")
    if mode == _GRAY:
        picture.draft("L", None)  # the stored luminance
    if picture.mode != "CMYK":
        return np.array(picture)
    if mode == _UNCHANGED:
        return 255 - np.array(picture)  # as Adobe's files hold it
    return np.array(picture.convert("L" if mode == _GRAY else "RGB"))


def _in_mode(pixels: Any, mode: int) -> Any:
    channels = pixels.shape[2]
    if mode in (_UNCHANGED, channels):
        return pixels
    colours, alpha = np.split(pixels, [1 if channels < 3 else 3], 2)
    if mode < _RGB and channels >= 3:  # ITU-R 601, in libpng's fixed point
        colours = ((colours @ [9794, 19234, 3740]) >> 15).astype(pixels.dtype)[..., None]
    elif mode >= _RGB and channels < 3:
        colours = colours.repeat(3, 2)
    if mode in (_GRAY, _RGB):
        return colours
    opaque = np.full_like(pixels[..., :1], np.iinfo(pixels.dtype).max)
    return np.concatenate([colours, alpha if alpha.size else opaque], 2)


def _decoded(formats: tuple[str, ...], data: Tensor, mode: int, turns: bool = False) -> Tensor:
    from PIL import ImageSequence

    if not _UNCHANGED <= mode <= _RGB_ALPHA:
        raise RuntimeError(f"{mode} is not an ImageReadMode")
    with _opened(data, *formats) as picture:
        if picture.format == "GIF":
            frames = np.stack([np.array(x.convert("RGB")) for x in ImageSequence.Iterator(picture)])
            return from_numpy(frames).permute(0, 3, 1, 2).squeeze(0)
        if picture.format == "PNG":
            pixels = _png_pixels(picture, data, mode)
        elif picture.format != "WEBP":
            pixels = _jpeg_pixels(picture, mode)
        elif picture.is_animated:
            raise RuntimeError("an animated WebP picture is not supported")
        else:
            pixels = np.array(picture)
        orientation = picture.getexif().get(_ORIENTATION) if turns else None
    pixels = _in_mode(np.atleast_3d(pixels), mode)
    swaps, reversed_dims = _TURNS.get(orientation or 1, (0, []))
    pixels = np.flip(pixels.swapaxes(0, swaps), tuple(reversed_dims))
    return from_numpy(np.ascontiguousarray(pixels)).permute(2, 0, 1)


def _define_decoder(name: str, schema: str, *formats: str) -> None:
    operator(f"image::decode_{name}", schema)(
        lambda data, mode=_UNCHANGED, turns=False: _decoded(formats, data, mode, turns)
    )


_define_decoder("image", _DECODER, "JPEG", "PNG", "GIF", "WEBP")
_define_decoder("jpeg", _DECODER, "JPEG")
_define_decoder("png", _DECODER, "PNG")
_define_decoder("webp", "(Tensor encoded_data, int mode) -> Tensor", "WEBP")
_define_decoder("gif", "(Tensor data) -> Tensor", "GIF")


@operator("image::decode_jpegs_cuda", "(Tensor[] data, int mode, Device device) -> Tensor[]")
def _(data: list[Tensor], mode: int, device: Any) -> list[Tensor]:
    return [_decoded(("JPEG",), each, mode).contiguous().to(device) for each in data]


def _encoded(input: Tensor, format: str, **options: int) -> Tensor:
    from PIL import Image

    if input.dtype is not uint8 or input.ndim != 3 or len(input) not in (1, 3):
        raise RuntimeError(
            f"a picture must be of torch.uint8, with 3 dims and 1 or 3 channels, not of "
            f"{input.dtype} and the shape {list(input.shape)}"
        )
    file = io.BytesIO()
    Image.fromarray(input.permute(1, 2, 0).squeeze(2).cpu().numpy()).save(file, format, **options)
    return from_numpy(np.frombuffer(file.getvalue(), np.uint8).copy()).to(input.device)


@operator("image::encode_png", "(Tensor data, int compression_level) -> Tensor")
def _(data: Tensor, compression_level: int) -> Tensor:
    if not 0 <= compression_level <= 9:
        raise RuntimeError(f"compression_level={compression_level} is not between 0 and 9")
    return _encoded(data, "PNG", compress_level=compression_level)


@operator("image::encode_jpeg", "(Tensor data, int quality) -> Tensor")
def encode_jpeg(data: Tensor, quality: int) -> Tensor:
    return _encoded(data, "JPEG", quality=quality)


@operator("image::encode_jpegs_cuda", "(Tensor[] data, int quality) -> Tensor[]")
def _(data: list[Tensor], quality: int) -> list[Tensor]:
    return [encode_jpeg(each, quality) for each in data]


@operator("image::read_file", "(str filename) -> Tensor")
def _(filename: str) -> Tensor:
    try:
        contents = np.fromfile(filename, np.uint8)
    except OSError as error:
        raise RuntimeError(str(error)) from None
    if not len(contents):
        raise RuntimeError(f"Expected a non empty file, but {filename!r} is empty")
    return from_numpy(contents)


@operator("image::write_file", "(str filename, Tensor data) -> ()")
def _(filename: str, data: Tensor) -> None:
    contents = _bytes_of(data)
    with writing_to(filename) as file:
        file.write(contents)
