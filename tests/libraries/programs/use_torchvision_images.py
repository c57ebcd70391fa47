"""Pictures are decoded in each mode, encoded, transformed and loaded from a folder."""

import io
import struct
import tempfile
import zlib
from pathlib import Path

import torch
import torchvision
from PIL import Image
from reporting import digest, show
from torchvision import transforms
from torchvision.io import decode_image, encode_jpeg, encode_png, write_png
from torchvision.transforms import v2

torch.manual_seed(0)
pixels = torch.randint(256, (13, 18, 4), dtype=torch.uint8)
picture = Image.fromarray(pixels.numpy())


def as_tensor(contents):
    return torch.frombuffer(bytearray(contents), dtype=torch.uint8)


def encoded(picture, format, **options):
    picture.save(file := io.BytesIO(), format, **options)
    return as_tensor(file.getvalue())


def deep_png(colour_type, channels):
    """With 16 bits a sample, which Pillow cannot write."""
    rows = b"".join(b"\0" + row.numpy().tobytes()[: 12 * channels] for row in pixels)
    chunks = [b"IHDR" + struct.pack(">2I5B", 6, 13, 16, colour_type, 0, 0, 0)]
    chunks += [b"IDAT" + zlib.compress(rows), b"IEND"]
    framed = [struct.pack(f">I{len(x)}sI", len(x) - 4, x, zlib.crc32(x)) for x in chunks]
    return as_tensor(b"\x89PNG\r\n\x1a\n" + b"".join(framed))


colour = picture.convert("RGB")
palette = Image.frombytes("P", picture.size, pixels[..., 0].numpy().tobytes())
palette.putpalette(pixels.numpy().tobytes()[:768])
files = {kind: encoded(picture.convert(kind), "PNG") for kind in ("1", "L", "LA", "RGB", "RGBA")}
files |= {f"deep {n}": deep_png(kind, n) for kind, n in [(0, 1), (4, 2), (2, 3), (6, 4)]}
files["palette"] = encoded(palette, "PNG")
for name, data in files.items():
    # torchvision gives no true alpha channel for the two kinds.
    modes = ["UNCHANGED", "GRAY", "RGB"] + ["GRAY_ALPHA", "RGBA"] * (name not in ("1", "palette"))
    digest(f"png {name}", *[decode_image(data, mode) for mode in modes])
for kind in ("L", "RGB", "CMYK"):
    data = encoded(colour.convert(kind), "JPEG")
    digest(f"jpeg {kind}", *[decode_image(data, mode) for mode in ("UNCHANGED", "GRAY", "RGB")])
for orientation in range(1, 9):
    (exif := Image.Exif())[0x0112] = orientation
    turned = decode_image(encoded(colour, "JPEG", exif=exif), apply_exif_orientation=True)
    digest(f"orientation {orientation}", turned)
webp = encoded(picture, "WEBP", lossless=True, exact=True)
digest("webp", decode_image(webp), decode_image(webp, "RGB"))
digest(
    "gif", decode_image(encoded(palette, "GIF", save_all=True, append_images=[palette.rotate(180)]))
)
image = decode_image(files["RGB"])
digest("encoded", decode_image(encode_png(image)), decode_image(encode_jpeg(image, 90)))

steps = [
    v2.Resize((9, 30)),
    v2.Resize(20, v2.InterpolationMode.BICUBIC),
    v2.RandomResizedCrop(8),
    v2.RandomAffine(30, (0.1, 0.1), interpolation=v2.InterpolationMode.BILINEAR),
    v2.RandomPerspective(p=1),
    v2.ColorJitter(0.3, 0.3, 0.3, 0.1),
    v2.GaussianBlur(3),
    v2.RandomErasing(1),
    v2.RandomEqualize(1),
    v2.RandAugment(),
    v2.ElasticTransform(sigma=1.0),
]
for number, step in enumerate(steps):
    digest(f"transform {number}", step(image), step(image / 255))
show("grid", torchvision.utils.make_grid(torch.rand(3, 1, 4, 4), normalize=True).mean((0, 1)))

with tempfile.TemporaryDirectory() as folder:
    for number in range(4):
        (home := Path(folder, str(number % 2))).mkdir(exist_ok=True)
        write_png(image.roll(number, 1), home / f"{number}.png")
    steps = [transforms.RandomCrop(8), transforms.ToTensor(), transforms.Normalize(0.5, 0.2)]
    data = torchvision.datasets.ImageFolder(folder, transforms.Compose(steps))
    digest("folder", *next(iter(torch.utils.data.DataLoader(data, 4, True, num_workers=1))))
