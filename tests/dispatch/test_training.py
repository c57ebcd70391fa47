"""Recurrent layers and optimizers reach no tensor's bytes behind a layer's back."""

import pytest

import rushlight as torch
from rushlight import nn
from tests.dispatch.layers import Boxes, Log, mapped

LAYERS = [
    "nn.LSTM(3, 4)",
    "nn.LSTM(3, 4, 2, bias=False, bidirectional=True, batch_first=True)",
    "nn.LSTM(3, 4, proj_size=2)",
    "nn.LSTM(3, 260)",  # too large for the kernel, with so few samples
    "nn.GRU(3, 4, 2)",
    "nn.RNN(3, 4, bidirectional=True)",
]
OPTIMIZERS = "SGD Adam AdamW Adamax NAdam RAdam Adagrad Adadelta RMSprop Rprop ASGD Adafactor"


def trained(layer, optimizer):
    torch.manual_seed(0)
    model, input = eval(layer, {"nn": nn}), torch.randn(5, 2, 3, requires_grad=True)
    optimizer = getattr(torch.optim, optimizer)(model.parameters())
    for _ in range(2):
        optimizer.zero_grad()
        output, state = model(input)
        (output.square().sum() + state[-1].sum()).backward()
        optimizer.step()
    return [output, input.grad, *model.parameters()]


@pytest.mark.parametrize(
    ("layer", "optimizer"),
    [(layer, "SGD") for layer in LAYERS] + [(LAYERS[0], name) for name in OPTIMIZERS.split()[1:]],
)
def test_training_on_wrappers(layer, optimizer):
    with (boxes := Boxes()):
        got = trained(layer, optimizer)
    assert all(map(boxes.owns, got))
    torch.testing.assert_close(mapped(boxes.unbox, got), trained(layer, optimizer))


@pytest.mark.parametrize("learns", [False, True])
def test_an_lstm_is_one_call_and_makes_only_the_gradients_wanted(learns):
    model, input = nn.LSTM(3, 4), torch.randn(5, 2, 3, requires_grad=learns)
    with (log := Log()):
        model(input)[0].sum().backward()
    counts = [log.keys.count(key) for key in ("_lstm_layer", "_through_lstm_layer", "matmul")]
    assert counts == [1, 1, 2 + learns]
