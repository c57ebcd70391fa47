"""Each layer beside PyTorch's: its printed form and seeded weights, and a few steps of training."""

import copy
import io
import pickle
import warnings

import pytest
import torch

import rushlight
from tests.oracle import Inputs, assert_same, evaluate

# A layer, and then the arguments to call it with. Floats are float64.
LAYERS = """
Linear(4, 3) | x(2, 5, 4)
Linear(4, 3, False) | x(4)
Bilinear(3, 4, 2) | x(5, 3), x(5, 4)
Identity(1, a=2) | x(2)
Conv1d(4, 6, 3, 2, 1, 2, 2) | x(2, 4, 11)
Conv1d(2, 3, 4, padding="same", padding_mode="circular") | x(2, 7)
Conv2d(3, 20, 3, 1, 1) | x(2, 3, 9, 10)
Conv2d(3, 5, 1) | x(2, 3, 6, 7)
Conv2d(4, 4, 3, padding=1, groups=4, padding_mode="reflect") | x(2, 4, 6, 7)
Conv2d(4, 8, (2, 3), (3, 2), groups=4, bias=False) | x(2, 4, 8, 9)
Conv3d(2, 3, 2, (1, 2, 1), 1) | x(2, 2, 4, 5, 3)
ConvTranspose1d(4, 6, 4, 2, 1, 1, 2) | x(2, 4, 5)
ConvTranspose2d(3, 2, 3, 3, dilation=2) | x(2, 3, 4, 5), [15, 18]
ConvTranspose3d(2, 2, 2, 2) | x(2, 2, 3, 2)
MaxPool1d(3, 2, 1, ceil_mode=True) | x(2, 3, 40)
MaxPool2d(2, return_indices=True) | x(2, 3, 6, 37)
MaxPool3d(2, 1, 1, 2) | x(2, 4, 5, 21)
MaxUnpool1d(2) | x(1, 1, 3), torch.tensor([[[1, 2, 5]]])
MaxUnpool2d(2) | x(1, 1, 1, 2), torch.tensor([[[[4, 3]]]])
MaxUnpool3d(2) | x(1, 1, 1, 1), torch.tensor([[[[5]]]])
AvgPool1d(3, 2, 1, True, False) | x(2, 3, 8)
AvgPool2d(2) | x(2, 3, 5, 6)
AvgPool3d(2, 1, divisor_override=3) | x(2, 3, 4, 3)
LPPool1d(2, 3) | x(2, 3, 9)
LPPool2d(4, 2, 1) | x(2, 3, 4, 4)
LPPool3d(inf, 2) | x(2, 3, 4, 4)
AdaptiveAvgPool1d(3) | x(2, 3, 7)
AdaptiveAvgPool2d((None, 1)) | x(2, 3, 4, 5)
AdaptiveAvgPool3d(2) | x(2, 3, 4, 5)
AdaptiveMaxPool1d(3, True) | x(2, 3, 7)
AdaptiveMaxPool2d(2) | x(2, 3, 4, 6)
AdaptiveMaxPool3d(2) | x(2, 3, 4, 5)
FractionalMaxPool2d(2, (3, 4)) | x(2, 3, 7, 9)
FractionalMaxPool3d(2, output_ratio=0.5, return_indices=True) | x(2, 6, 7, 8)
BatchNorm1d(3, momentum=None) | x(6, 3)
BatchNorm2d(3) | x(2, 3, 4, 5)
BatchNorm3d(2, track_running_stats=False, bias=False) | x(2, 2, 3, 2, 2)
InstanceNorm1d(3, affine=True, track_running_stats=True) | x(2, 3, 5)
InstanceNorm2d(3) | x(3, 4, 5)
InstanceNorm3d(2) | x(2, 2, 3, 2, 2)
GroupNorm(2, 6) | x(2, 6, 5)
LayerNorm((3, 4)) | x(2, 3, 4)
LayerNorm(4, bias=False) | x(4)
RMSNorm(4) | x(2, 3, 4)
LocalResponseNorm(2, 0.5) | x(2, 5, 3)
Dropout(0.3) | x(4, 5).T
Dropout1d() | x(4, 5, 2)
Dropout2d() | x(4, 5, 2, 2)
Dropout3d() | x(5, 2, 2, 2)
AlphaDropout() | x(4, 5)
FeatureAlphaDropout() | x(4, 5, 2)
Embedding(7, 3, 2, 1.0, 1.0, True) | ints(7, 4, 5),
EmbeddingBag(7, 3, padding_idx=1) | ints(7, 9), torch.tensor([0, 4, 4])
EmbeddingBag(7, 3, mode="max") | ints(7, 4, 3),
Flatten() | x(2, 3, 4)
Unflatten(1, (2, 3)) | x(2, 6)
Fold((4, 5), 2, padding=1) | x(2, 8, 30)
Unfold(2, 2, 1, 2) | x(2, 3, 5, 6)
PixelShuffle(2) | x(2, 8, 2, 3)
PixelUnshuffle(2) | x(2, 4, 6)
ChannelShuffle(2) | x(2, 6, 3)
Upsample(scale_factor=1.7, mode="bicubic") | x(1, 2, 4, 5)
UpsamplingNearest2d(7) | x(1, 2, 4, 5)
UpsamplingBilinear2d(scale_factor=2) | x(1, 2, 4, 5)
ConstantPad1d((1, -1), 2.0) | x(2, 4)
ZeroPad2d(1) | x(2, 3, 4)
ZeroPad3d(1) | x(2, 3, 4)
ReflectionPad1d(2) | x(2, 4)
ReplicationPad2d((1, 2, 0, 1)) | x(2, 3, 4)
CircularPad3d(1) | x(2, 3, 4, 2)
CosineSimilarity() | x(3, 4), x(3, 4)
PairwiseDistance(3) | x(3, 4), x(3, 4)
PReLU(3) | x(2, 3, 4)
Softmax2d() | x(3, 2, 2)
RNN(3, 4, 2, "relu", bidirectional=True) | x(5, 2, 3)
GRU(3, 4, 2, False, True, 0.5) | x(2, 5, 3), x(2, 2, 4)
LSTM(3, 4, 2, dropout=0.5, bidirectional=True) | x(5, 2, 3), (x(4, 2, 4), x(4, 2, 4))
LSTM(3, 20, bias=False) | x(5, 3)
LSTM(3, 4, 2, proj_size=2, batch_first=True) | x(2, 5, 3)
LSTM(3, 4, bidirectional=True) | nn.utils.rnn.pack_padded_sequence(x(5, 3, 3), [2, 5, 3], False, False),
GRU(3, 4, 2) | nn.utils.rnn.pack_sequence([x(4, 3), x(2, 3)]), x(2, 2, 4)
RNNCell(3, 4, False, "relu") | x(2, 3)
GRUCell(3, 4) | x(3), x(4)
LSTMCell(3, 4) | x(2, 3), (x(2, 4), x(2, 4))
MultiheadAttention(8, 2, 0.2, batch_first=True) | *[x(2, 5, 8)] * 3,
MultiheadAttention(8, 2, 0, True, True, True, 3, 5) | x(4, 2, 8), x(6, 2, 3), x(6, 2, 5), mask(2, 6)
TransformerEncoderLayer(8, 2, 16, activation="gelu", batch_first=True) | x(2, 5, 8)
TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, 0, norm_first=True), 2) | x(5, 2, 8)
TransformerDecoderLayer(8, 2, 16, bias=False) | x(5, 8), x(3, 8)
Transformer(8, 2, 1, 2, 16) | x(4, 2, 8), x(3, 2, 8), None, nn.Transformer.generate_square_subsequent_mask(3)
AdaptiveLogSoftmaxWithLoss(8, 10, [3, 6], 2.0) | x(9, 8), ints(10, 9)
Sequential(nn.Linear(3, 4), nn.ReLU(True), nn.Linear(4, 2)) * 1 | x(2, 3)
L1Loss(reduction="sum") | x(3, 4), x(3, 4)
MSELoss(None, False) | x(3, 4), x(3, 4)
SmoothL1Loss(beta=0.5) | x(3, 4), x(3, 4)
HuberLoss(delta=0.5) | x(3, 4), x(3, 4)
NLLLoss(torch.rand(4), ignore_index=1) | x(6, 4), ints(4, 6)
CrossEntropyLoss() | x(3, 4, 5), ints(4, 3, 5)
CrossEntropyLoss(torch.rand(4), ignore_index=0, label_smoothing=0.1) | x(6, 4), ints(4, 6)
LinearCrossEntropyLoss(3, 4, bias=True) | x(6, 3), ints(4, 6)
BCELoss() | x(3, 4).sigmoid(), x(3, 4).sigmoid()
BCEWithLogitsLoss(pos_weight=torch.rand(4)) | x(3, 4), x(3, 4).sigmoid()
KLDivLoss(reduction="batchmean") | x(3, 4), x(3, 4).softmax(1)
PoissonNLLLoss(full=True) | x(3, 4), ints(5, 3, 4)
GaussianNLLLoss(full=True) | x(3, 4), x(3, 4), x(3).exp()
CTCLoss() | x(9, 2, 5).log_softmax(2), ints(4, 2, 3) + 1, [9, 7], [3, 2]
HingeEmbeddingLoss() | x(6), ints(2, 6) * 2 - 1
CosineEmbeddingLoss() | x(6, 3), x(6, 3), ints(2, 6) * 2 - 1
MarginRankingLoss(0.5) | x(6), x(6), ints(2, 6) * 2 - 1
SoftMarginLoss() | x(6), ints(2, 6) * 2.0 - 1
MultiLabelMarginLoss() | x(2, 4), torch.tensor([[3, 0, -1, 1], [1, -1, 0, 0]])
MultiLabelSoftMarginLoss() | x(3, 4), ints(2, 3, 4)
MultiMarginLoss(2) | x(3, 4), ints(4, 3)
TripletMarginLoss(swap=True) | x(5, 3), x(5, 3), x(5, 3)
TripletMarginWithDistanceLoss() | x(5, 3), x(5, 3), x(5, 3)
Sequential(nn.LazyConv1d(4, 2), nn.LazyBatchNorm1d(), nn.Flatten(), nn.LazyLinear(2)) | x(2, 3, 5)
LazyLinear(3, False) | x(2, 5, 4)
LazyConv2d(4, 3, padding=1, groups=2, padding_mode="reflect") | x(6, 4, 5)
LazyConv3d(3, 2, bias=False) | x(2, 2, 3, 3, 3)
LazyConvTranspose1d(6, 4, 2, 1, 1, 2) | x(2, 4, 5)
LazyConvTranspose2d(2, 3, 3) | x(2, 3, 4, 5), [13, 16]
LazyConvTranspose3d(2, 2) | x(3, 2, 3, 2)
LazyBatchNorm2d(momentum=None, bias=False) | x(2, 3, 4, 5)
LazyBatchNorm3d(affine=False) | x(2, 2, 3, 2, 2)
LazyInstanceNorm1d() | x(2, 3, 5)
LazyInstanceNorm2d(track_running_stats=False) | x(2, 3, 4, 5)
LazyInstanceNorm3d(affine=False) | x(2, 2, 3, 2, 2)
utils.weight_norm(nn.Conv1d(2, 3, 2)) | x(2, 5)
utils.spectral_norm(nn.Linear(3, 4)) | x(2, 3)
utils.remove_weight_norm(nn.utils.weight_norm(nn.Linear(3, 4), dim=None)) | x(2, 3)
utils.parametrizations.weight_norm(nn.Conv1d(2, 3, 2), dim=2) | x(2, 5)
utils.parametrizations.spectral_norm(nn.ConvTranspose1d(2, 3, 2)) | x(2, 5)
utils.parametrizations.orthogonal(nn.Linear(3, 3)) | x(2, 3)
utils.parametrizations.orthogonal(nn.Linear(5, 3)) | x(2, 5)
utils.parametrizations.orthogonal(nn.Linear(3, 5), orthogonal_map="cayley") | x(2, 3)
utils.parametrizations.orthogonal(nn.Linear(3, 5), use_trivialization=False) | x(2, 3)
""".strip().splitlines()
# Hardsigmoid is left to the operator samples, as PyTorch's slope has only float32's digits.
ACTIVATIONS = """ReLU() ReLU6(True) LeakyReLU(0.2,True) RReLU() ELU(2.0) CELU(0.5) SELU(True) GELU()
    GELU('tanh') SiLU(True) Mish() Hardswish() Hardtanh() Threshold(0.1,2) Softplus(2)
    Hardshrink() Softshrink() Sigmoid() Tanh() LogSigmoid() Softsign() Tanhshrink() GLU() Softmax(0)
    Softmin(1) LogSoftmax(-1)"""
LAYERS += [f"{layer} | x(3, 6) * 3" for layer in ACTIVATIONS.split()]
each_layer = pytest.mark.parametrize("row", LAYERS, ids=lambda row: row.partition(" |")[0])


@pytest.fixture(autouse=True)
def in_double_precision():
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for library in (torch, rushlight):
            library.set_default_dtype(library.float64)
        yield
    for library in (torch, rushlight):
        library.set_default_dtype(library.float32)


def built(library, row):
    """The layer, a function that makes its arguments, and their leaves."""
    layer, arguments = row.split(" | ")
    inputs = Inputs(library)
    code = f"nn = torch.nn; x = leaf; nn.{layer}, lambda: [{arguments}]"
    return *evaluate(code, inputs), inputs.leaves


def tensors_in(value):
    if isinstance(value, tuple):
        return [tensor for item in value for tensor in tensors_in(item)]
    return [] if value is None else [value]


def trained(library, row):
    layer, arguments, leaves = built(library, row)
    found = [repr(layer), list(layer.state_dict())]
    if "Lazy" not in row:
        found.append(copy.deepcopy(dict(layer.state_dict())))
    for step in range(3):
        outputs = tensors_in(layer.train(step < 2)(*arguments()))
        sum(y.sin().sum() for y in outputs if y.requires_grad).backward()
        with library.no_grad():
            for parameter in layer.parameters():
                parameter -= 0.1 * parameter.grad
        found.append([y.detach().clone() for y in outputs])
    return *found, [leaf.grad for leaf in leaves], dict(layer.state_dict()), repr(layer)


@each_layer
def test_training(row, both_paths):
    assert_same(trained(rushlight, row), trained(torch, row), strides=False)


@each_layer
def test_copies_and_files(row):
    ours, arguments, _ = built(rushlight, row)
    theirs = built(torch, row)[0]
    if "Lazy" in row:
        ours(*arguments())
    for (source, writer), (target, reader) in [
        ((ours, rushlight), (theirs, torch))[::way] for way in (1, -1)
    ]:
        writer.save(source.state_dict(), file := io.BytesIO())
        assert target.load_state_dict(reader.load(io.BytesIO(file.getvalue()))) == ([], [])
    if row.startswith("utils."):
        return
    given, results = arguments(), []
    for layer in (ours, copy.deepcopy(ours), pickle.loads(pickle.dumps(ours))):
        rushlight.manual_seed(0)
        results.append(
            [
                y.tolist()
                for y in tensors_in(
                    layer(*[x.clone() if rushlight.is_tensor(x) else x for x in given])
                )
            ]
        )
    assert results[0] == results[1] == results[2]
