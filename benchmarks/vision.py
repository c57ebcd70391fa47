"""Times a training step and an inference of five image networks beside PyTorch, in both layouts.

python benchmarks/vision.py [NETWORK ...]
"""

import importlib
import multiprocessing
import sys
import timeit

NETWORKS = ["convnext", "mobilenet_v3", "efficientnet", "unet", "swin"]
BATCH, SIDE = 4, 224


def define(torch):
    """ConvNeXt-T, MobileNetV3-Large, EfficientNet-B0, a U-Net and Swin-T, from their papers."""
    nn, F = torch.nn, torch.nn.functional

    class Apply(nn.Module):
        def __init__(self, function, *parts):
            super().__init__()
            self.function, self.parts = function, nn.ModuleList(parts)

        def forward(self, x):
            return self.function(x, *self.parts)

    def residual(*layers):
        return Apply(lambda x, inner: x + inner(x), nn.Sequential(*layers))

    def on_channels(*layers):
        return Apply(
            lambda x, f: f(x.permute(0, 2, 3, 1)).permute(0, 3, 1, 2), nn.Sequential(*layers)
        )

    def mlp(width):
        return (
            nn.LayerNorm(width),
            nn.Linear(width, 4 * width),
            nn.GELU(),
            nn.Linear(4 * width, width),
        )

    def conv(i, o, k=1, stride=1, groups=1, act=nn.Identity):
        layer = nn.Conv2d(i, o, k, stride, k // 2, groups=groups, bias=False)
        return nn.Sequential(layer, nn.BatchNorm2d(o), act())

    def head(width):
        return nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width, 1000)

    def inverted(i, wide, o, k, stride, squeezed, act, gate):
        layers = [conv(i, wide, act=act)] * (wide != i) + [conv(wide, wide, k, stride, wide, act)]
        if squeezed:
            pair = nn.Conv2d(wide, squeezed, 1), act(), nn.Conv2d(squeezed, wide, 1), gate()
            layers.append(
                Apply(lambda x, f: x * f(x), nn.Sequential(nn.AdaptiveAvgPool2d(1), *pair))
            )
        return (residual if i == o and stride == 1 else nn.Sequential)(*layers, conv(wide, o))

    def convnext():
        layers = [nn.Conv2d(3, 96, 4, 4), on_channels(nn.LayerNorm(96))]
        for width, depth in ((96, 3), (192, 3), (384, 9), (768, 3)):
            if width > 96:
                layers += [
                    on_channels(nn.LayerNorm(width // 2)),
                    nn.Conv2d(width // 2, width, 2, 2),
                ]
            for _ in range(depth):
                layers.append(
                    residual(
                        nn.Conv2d(width, width, 7, 1, 3, groups=width), on_channels(*mlp(width))
                    )
                )
        return nn.Sequential(*layers, *head(768))

    def mobilenet_v3():
        wides = 16, 64, 72, 72, 120, 120, 240, 200, 184, 184, 480, 672, 672, 960, 960
        widths = 16, 16, 24, 24, 40, 40, 40, 80, 80, 80, 80, 112, 112, 160, 160, 160
        layers = [conv(3, 16, 3, 2, act=nn.Hardswish)]
        for n, wide in enumerate(wides):
            k, squeezed = (
                5 if n in (3, 4, 5) or n > 11 else 3,
                wide // 4 * (n in (3, 4, 5) or n > 9),
            )
            settings = k, 1 + (n in (1, 3, 6, 12)), squeezed, nn.Hardswish if n > 5 else nn.ReLU
            layers.append(inverted(widths[n], wide, widths[n + 1], *settings, nn.Hardsigmoid))
        return nn.Sequential(*layers, conv(160, 960, act=nn.Hardswish), *head(960))

    def efficientnet():
        layers, i = [conv(3, 32, 3, 2, act=nn.SiLU)], 32
        stages = zip(
            (16, 24, 40, 80, 112, 192, 320),
            (3, 3, 5, 3, 5, 5, 3),
            (1, 2, 2, 2, 1, 2, 1),
            (1, 2, 2, 3, 3, 4, 1),
        )
        for o, k, stride, depth in stages:
            for n in range(depth):
                wide = i * (6 if o > 16 else 1)
                layers.append(
                    inverted(i, wide, o, k, 1 if n else stride, i // 4, nn.SiLU, nn.Sigmoid)
                )
                i = o
        return nn.Sequential(*layers, conv(320, 1280, act=nn.SiLU), *head(1280))

    def unet(i=3, width=16):
        def double(i, o):
            return nn.Sequential(conv(i, o, 3, act=nn.ReLU), conv(o, o, 3, act=nn.ReLU))

        if width == 256:
            return double(i, width)
        below = nn.MaxPool2d(2), unet(width, 2 * width), nn.ConvTranspose2d(2 * width, width, 2, 2)
        joined = Apply(lambda x, f: torch.cat((x, f(x)), 1), nn.Sequential(*below))
        return nn.Sequential(double(i, width), joined, double(2 * width, width))

    def windows(width, shift):
        def attend(x, project, merge, table):
            n, side = len(x), x.size(1) // 7
            parts = (
                x.roll((-shift, -shift), (1, 2)).view(n, side, 7, side, 7, width).transpose(2, 3)
            )
            q, k, v = (
                project(parts.reshape(-1, 49, width))
                .unflatten(2, (3, -1, 32))
                .permute(2, 0, 3, 1, 4)
            )
            bias = table(torch.arange(49 * 49).view(49, 49) % 169).permute(2, 0, 1)
            found = (F.softmax(q * 32**-0.5 @ k.mT + bias, -1) @ v).transpose(1, 2).flatten(2)
            found = merge(found).view(n, side, side, 7, 7, width).transpose(2, 3).reshape(x.shape)
            return found.roll((shift, shift), (1, 2))

        return Apply(
            attend,
            nn.Linear(width, 3 * width),
            nn.Linear(width, width),
            nn.Embedding(169, width // 32),
        )

    def swin():
        layers = [nn.Conv2d(3, 96, 4, 4), Apply(lambda x: x.permute(0, 2, 3, 1)), nn.LayerNorm(96)]
        for width, depth in ((96, 2), (192, 2), (384, 6), (768, 2)):
            if width > 96:
                merged = Apply(
                    lambda x: torch.cat([x[:, i::2, j::2] for i in (0, 1) for j in (0, 1)], -1)
                )
                layers += [merged, nn.LayerNorm(2 * width), nn.Linear(2 * width, width, False)]
            for n in range(depth):
                layers += [
                    residual(nn.LayerNorm(width), windows(width, n % 2 * 3)),
                    residual(*mlp(width)),
                ]
        return nn.Sequential(*layers, Apply(lambda x: x.permute(0, 3, 1, 2)), *head(768))

    return locals()


def measure(library, name):
    """The seconds of inference and of training in each layout, and a result."""
    torch, found = importlib.import_module(library), []
    for layout in (torch.contiguous_format, torch.channels_last):
        torch.manual_seed(0)
        model = define(torch)[name]().to(memory_format=layout)
        images = torch.randn(BATCH, 3, SIDE, SIDE).contiguous(memory_format=layout)
        optimizer = torch.optim.AdamW(model.parameters(), 1e-5)

        def train(model=model, images=images, optimizer=optimizer):
            optimizer.zero_grad()
            (loss := model(images).square().mean()).backward()
            optimizer.step()
            return loss.item()

        loss = train()
        training = min(timeit.repeat(train, number=1, repeat=3))
        with torch.no_grad():
            names = {"model": model.eval(), "images": images}
            found += [
                min(timeit.repeat("model(images)", globals=names, number=1, repeat=5)),
                training,
            ]
    return found, loss


def main(names):
    headings = [f"{word:>14}" for word in ("inference", "training", "channels last", "training")]
    print(f"{'ours, ms; times PyTorch':24}", *headings, sep="")
    for name in names:
        sides = []
        for library in ("rushlight", "torch"):
            with multiprocessing.get_context("spawn").Pool(1) as pool:
                sides.append(pool.apply(measure, (library, name)))
        (ours, loss), (theirs, wanted) = sides
        assert abs(loss - wanted) < 1e-3 * wanted, (loss, wanted)
        print(
            f"{name:24}" + "".join(f"{a * 1e3:8.0f}{b / a:6.2f}" for a, b in zip(ours, theirs)),
            flush=True,
        )


if __name__ == "__main__":
    main(sys.argv[1:] or NETWORKS)
