"""Layers and whole networks on a GPU, beside the CPU's results."""

import copy

import pytest

import rushlight as torch
from rushlight import nn
from rushlight.backends import cudnn
from rushlight.cuda import _cudnn
from rushlight.nn import functional as F
from tests.oracle import table


@pytest.fixture
def with_cudnn():
    if not cudnn.is_available():
        pytest.skip("needs nvidia-cudnn-frontend")
    with cudnn.flags(enabled=True, allow_tf32=False):
        yield


@pytest.fixture(params=["composed", "cudnn"])
def either_path(request):
    if request.param == "cudnn":
        request.getfixturevalue("with_cudnn")


def same_with_gradients(code, dtype=torch.float32):
    """In `code`, new(*shape) gives an input."""

    def outcome(device):
        generator, inputs = torch.Generator().manual_seed(0), []

        def new(*shape):
            inputs.append(torch.randn(shape, generator=generator).to(device, dtype))
            return inputs[-1].requires_grad_()

        result = eval(code, {"F": F, "torch": torch, "new": new, "last": torch.channels_last})
        seed = torch.randn(result.shape, generator=generator).to(device, dtype)
        return [x.detach().cpu() for x in (result, *torch.autograd.grad(result, inputs, seed))]

    for found, expected in zip(outcome("cuda"), outcome("cpu"), strict=True):
        tolerance = 1e-4 if dtype.itemsize > 2 else 4 * torch.finfo(dtype).eps
        size = expected.abs().max().item()
        torch.testing.assert_close(found, expected, rtol=tolerance, atol=tolerance * size)


@table("""
    F.conv2d(new(2, 4, 9, 8), new(6, 4, 3, 3), new(6), padding=1)
    F.conv2d(new(2, 4, 9, 8).contiguous(memory_format=last), new(6, 2, 3, 2), None, 2, 1, 2, 2)
    F.conv2d(new(2, 4, 9, 9)[:, 1:], new(55)[1:].view(2, 3, 3, 3), None, 3)
    F.conv1d(new(2, 3, 11), new(4, 3, 4), new(4), padding="same")
    F.conv3d(new(1, 2, 4, 5, 6), new(3, 2, 2, 3, 1), stride=(1, 2, 2))
    F.conv_transpose2d(new(2, 4, 5, 4), new(4, 3, 3, 3), new(6), 2, 1, 1, 2)
    F.conv_transpose1d(new(2, 4, 5), new(4, 3, 2), None, 1, 0, 2, 1, 3)
""")
def test_convolutions_on_cudnn(code, with_cudnn, simulator):
    before = simulator and simulator.counts.copy()
    same_with_gradients(code)
    if simulator and "1, 0, 2, 1, 3" not in code:  # its last windows would be in no result
        assert {"conv_fprop", "conv_dgrad", "conv_wgrad"} <= set(simulator.counts - before)


@pytest.mark.parametrize("dtype", [torch.half, torch.bfloat16])
@table("""
    new(2, 3, 20, 16), new(2, 3, 24, 16), new(2, 3, 24, 8)
    *new(3, 2, 20, 2, 16).transpose(2, 3), is_causal=True, scale=0.5
    new(2, 4, 9, 8), new(2, 2, 9, 8), new(2, 2, 9, 8), enable_gqa=True
    new(9, 8), new(8, 9).T, new(73)[1:].view(9, 8)
""")
def test_attention_on_cudnn(code, dtype, with_cudnn, simulator):
    before = simulator and simulator.counts.copy()
    same_with_gradients(f"F.scaled_dot_product_attention({code})", dtype)
    assert not simulator or {"sdpa", "sdpa_backward"} <= set(simulator.counts - before)


def test_what_cudnn_refuses_is_composed(with_cudnn, simulator, monkeypatch):
    if simulator:
        monkeypatch.setattr(simulator.graphs, "refuses", True)
        monkeypatch.setattr(_cudnn, "_thread", _cudnn._Thread())
    same_with_gradients("F.conv2d(new(2, 4, 7, 7), new(6, 4, 3, 3))")
    attention = "F.scaled_dot_product_attention(*new(3, 1, 1, 4, 1024))"
    same_with_gradients(attention, torch.half)


def test_cudnn_is_off_until_it_is_enabled(simulator):
    before = simulator and simulator.counts["conv_fprop"]
    same_with_gradients("F.conv2d(new(2, 4, 9, 8), new(6, 4, 3, 3), new(6), padding=1)")
    assert not cudnn.enabled and before == (simulator and simulator.counts["conv_fprop"])


@table("""
    F.max_pool2d(new(2, 3, 9, 8), 3, 2, 1, ceil_mode=True)
    F.max_pool2d(new(2, 3, 9, 8).contiguous(memory_format=last), (2, 3), 1, 1, 2)
    F.max_pool1d(new(3, 11), 2) + F.max_pool3d(new(3, 2, 2, 10), 2).view(3, 5)
    F.avg_pool2d(new(2, 3, 9, 8), 3, 2, 1) + F.adaptive_avg_pool2d(new(2, 3, 4, 4), 1)
    F.avg_pool3d(new(2, 5, 6, 7), (2, 3, 2), (1, 2, 3))
    F.fold(new(2, 12, 20), (7, 7), 2, (2, 3), (0, 0)) + F.avg_pool1d(new(3, 9), 3, 1)[:, None]
    F.layer_norm(new(70, 300) + 100, (300,), new(300), new(300))
    F.rms_norm(new(5, 7, 32), (7, 32), new(7, 32))
    F.batch_norm(new(40, 3, 16, 16), None, None, new(3), new(3), True)
    F.batch_norm(new(40, 8, 9, 9).contiguous(memory_format=last), None, None, new(8), None, True)
    F.group_norm(new(2, 6, 50), 3, new(6), new(6)) + F.instance_norm(new(2, 6, 50))
""")
def test_layers(code):
    same_with_gradients(code)


class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.lstm, self.head = nn.Embedding(9, 8), nn.LSTM(8, 8, 2), nn.Linear(8, 4)

    def forward(self, tokens):
        return self.head(self.lstm(self.embed(tokens).transpose(0, 1))[0][-1])


def cnn():
    stem = nn.Conv2d(3, 8, 3, padding=1, bias=False), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)
    head = nn.Conv2d(8, 8, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(8, 4)
    return nn.Sequential(*stem, *head), torch.randn(8, 3, 8, 8)


def transformer():
    block = nn.TransformerEncoderLayer(16, 2, 32, dropout=0, batch_first=True)
    layers = nn.Embedding(9, 16), block, nn.Flatten(), nn.Linear(96, 4)
    return nn.Sequential(*layers), torch.randint(9, (8, 6))


def lstm():
    return Recurrent(), torch.randint(9, (8, 6))


def losses_of(model, inputs, make_optimizer, device, mixed=False):
    model, inputs = copy.deepcopy(model).to(device), inputs.to(device)
    optimizer, labels = make_optimizer(model.parameters()), torch.arange(8, device=device) % 4
    scaler, losses = torch.amp.GradScaler(device, init_scale=256, enabled=mixed), []
    for _ in range(4):
        optimizer.zero_grad()
        with torch.autocast(device, torch.half, enabled=mixed):
            losses.append(F.cross_entropy(model(inputs), labels))
        scaler.scale(losses[-1]).backward()
        scaler.step(optimizer)
        scaler.update()
    return torch.stack(losses).tolist()


@pytest.mark.parametrize(
    ("network", "make_optimizer", "mixed"),
    [
        (cnn, lambda weights: torch.optim.SGD(weights, 0.1, 0.9, weight_decay=1e-4), False),
        (cnn, lambda weights: torch.optim.SGD(weights, 0.1, 0.9), True),
        (transformer, lambda weights: torch.optim.AdamW(weights, 0.003), False),
        (transformer, lambda weights: torch.optim.SGD(weights, 0.03), True),
        (lstm, lambda weights: torch.optim.Adam(weights, 0.03), False),
    ],
)
def test_training(network, make_optimizer, mixed, either_path):
    torch.manual_seed(0)
    model, inputs = network()
    expected = losses_of(model, inputs, make_optimizer, "cpu")
    found = losses_of(model, inputs, make_optimizer, "cuda", mixed)
    assert found == pytest.approx(expected, rel=1e-2 if mixed else 1e-3) and found[-1] < found[0]
