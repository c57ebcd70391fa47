"""Functions of `x`, a float tensor of (batch, 4, 6), and models with the shape of one sample."""

import ast
import math

import numpy as np

# A row may start with the ways that must refuse it, as in "[onnx]".
EXPRESSIONS = """
    x + 1, 2 - x, x * x, 2 / x, x / 3, -x, x ** 2, 2 ** x, x // 0.7, x % -0.7, x.add(x, alpha=2)
    x.abs().sqrt(), x.exp().log(), x.abs().log1p(), x.expm1(), x.abs().rsqrt(), x.erf(), x.sin(), x.tanh()
    x.floor(), x.ceil(), x.round(), x.trunc(), x.frac(), x.sign(), x.square(), torch.atan2(x, x.flip(1))
    x > 0, x <= 0.5, x != x.flip(0), (x > 0) & (x < 1), ~(x > 0), (x > 0) | (x < -1), x.isnan(), x.isfinite()
    i = (x * 5).long(); i // 3, i % -3, i / 2, i + 0.5, i > 0.5, torch.div(i, 2, rounding_mode="trunc"), i & 3
    x.clamp(-1, 1), x.clamp(min=0), x.clamp(max=x.flip(1)), torch.maximum(x, -x), torch.min(x, x * 2)
    torch.where(x > 0, x, 0.0), x.where(x > 0, -x), x.masked_fill(x > 0, -1), x.log().nan_to_num(), x.lerp(-x, 0.3)
    F.relu(x), F.gelu(x), F.gelu(x, approximate="tanh"), F.silu(x), F.elu(x, 0.5), F.leaky_relu(x), F.mish(x)
    F.hardswish(x), F.hardsigmoid(x), F.hardtanh(x), F.relu6(x), F.softplus(x, 2), F.logsigmoid(x), F.glu(x), F.selu(x)
    x.softmax(1), F.log_softmax(x, -1), x.logsumexp(1), F.normalize(x, dim=2), F.cosine_similarity(x, x + 1)
    x.sum(), x.sum((0, 2), keepdim=True), x.mean(1), x.prod(1), x.amax(1), (x > 0).any(1), (x > 0).all(), (x > 0).sum(0)
    x.max(), *x.max(1), x.min(2, keepdim=True).values, x.argmax(1), x.argmin(), x.var(1), x.std(0, unbiased=False)
    x.norm(), x.norm(1, 1), torch.linalg.vector_norm(x, 3, -1), x.cumsum(0), *x.sort(1, descending=True), x.argsort(), *x.topk(2)
    x.view(x.shape[0] * 2, -1), x.reshape(-1, 3), x.flatten(1), x.flatten(0, 1), x.unflatten(2, (2, 3)), x.view_as(x)
    x.permute(2, 0, 1), x.transpose(0, 1), x.mT, x[0].T, x[0].t(), x.movedim(0, 2), x.unsqueeze(1).squeeze(1), x.flip(0, 2)
    x[:, :1].expand(-1, 3, -1), x.repeat(2, 1, 1, 2), x.repeat_interleave(2, 1), x.roll(1, 0), x.tril(), x.triu(1), x.unfold(2, 3, 2)
    torch.cat([x, x], 0), torch.stack([x, x], -1), *x.chunk(2, 2), *x.split(3, 1), *torch.split(x, [1, 5], 2), *x.unbind(1)
    x[0], x[-1, 1:], x[..., ::2], x[:, None, 1], x[: x.size(0) // 2], x[x.size(0) - 1], x.narrow(1, 1, 2), x.select(2, -1)
    i = torch.tensor([0, 2]); x[:, i], x[:, [3, 1]], x[:, i, i], x[i * 0, :, i], x[x > 0], x[:, i[:, None], i], x.index_select(1, i)
    i = x.argsort(1); x.gather(1, i), x.scatter(1, i, x), x.scatter(1, i[:, :1], 2.0), x.scatter_add(1, i, x), F.one_hot(i, 4)
    x.clone().unsqueeze_(0), x.clone().transpose_(0, 2), x[:1, :1].squeeze(), x.new(x.size(0), 2).fill_(3)
    (x > 0).nonzero(), x.masked_select(x > 0), *torch.where(x > 1)
    y = x.clone(); y[:, 0] = 1; y[0, 1:] += x[1, :3]; y[y > 1] = 0; y[:, [2, 3], 1] = x[:, :2, 0]; y
    y = x * 2; v = y.transpose(1, 2); y.relu_(); v[:, 1].mul_(3); F.hardtanh(y, inplace=True); y.chunk(2, 1)[1].zero_(); y, v
    y = torch.zeros(x.size(0), 6); y[:, :2] = x[:, 0, :2]; y.copy_(y + 1); y += x.sum(1); y.masked_fill_(y > 2, 5); y
    n = x.shape[0]; torch.arange(n), torch.arange(1, n + 1, 0.5), torch.ones(n, 2), x.new_full((n,), 3), torch.eye(n), torch.linspace(0, 1, n)
    n = x.size(0); x / n, x * n**-0.5, x + x.numel(), torch.tensor([n, 2]), torch.full((2,), n / 2), x[: torch.sym_min(n, 3)], x.view(x.shape[:-1] + (2, 3))
    torch.zeros_like(x), torch.full_like(x, 2), x.to(torch.float64), x.int(), x.bool(), x.double().type_as(x), x.to(x.device), x.detach()
    x @ x.mT, torch.bmm(x, x.mT), torch.einsum("bij,bkj->bik", x, x), torch.addmm(x[0, :, :4], x[0], x[1].T), torch.outer(x[0, 0], x[1, 1])
    F.pad(x, (1, 2), value=3.0), F.pad(x, (2, 1), "reflect"), F.pad(x, (1, 1), "replicate"), F.pad(x, (1, 0), "circular")
    y = x[:, None]; F.interpolate(y, scale_factor=2), F.interpolate(y, (5, 7), mode="bilinear"), F.interpolate(y, scale_factor=1.5, mode="bicubic", align_corners=True), F.interpolate(x, x.size(0), mode="area")
    F.max_pool1d(x, 2), F.avg_pool2d(x, 3, 2, 1), F.max_pool2d(x[:, None], 3, 2, ceil_mode=True), F.adaptive_avg_pool2d(x, (3, 4)), F.adaptive_max_pool1d(x, 4)
    F.grid_sample(x[:, None], x.view(-1, 4, 3, 2), align_corners=False), F.pixel_shuffle(x[..., None], 2)
    q = x[:, None]; F.scaled_dot_product_attention(q, q, q, is_causal=True), F.scaled_dot_product_attention(q, q, q, q[..., :4] > 0), F.scaled_dot_product_attention(x, x, x, x[..., :4], scale=0.3)
    torch.hstack([x, x]), *torch.meshgrid(x[:, 0, 0], x[0, 0], indexing="ij"), x.tile(2), x.diff(), x + torch.from_numpy(np.ones(6, "f"))
    F.cross_entropy(x, x.argmax(1)), F.pixel_unshuffle(x[:, None], 2), F.channel_shuffle(x, 2), x.diagonal(1, 2, 1), x.scatter_reduce(1, (x > 0).long(), x, "amax", include_self=False)
    [onnx] F.mse_loss(x, -x), torch.cdist(x, x + 1, 3), torch.tensordot(x, x[0]), x.cumprod(1), x.lgamma(), torch.linalg.det(x[..., :4]), torch.fft.rfft(x).abs()
"""
MODELS = """
    3, 9, 9: nn.Sequential(nn.Conv2d(3, 4, 3, 2, 1), nn.BatchNorm2d(4), nn.ReLU(True), nn.MaxPool2d(2), nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Dropout(), nn.Linear(4, 2))
    4, 7: nn.Sequential(nn.Conv1d(4, 4, 2, padding="same", groups=2), nn.PReLU(4), nn.GroupNorm(2, 4), nn.ConvTranspose1d(4, 2, 3, 2), nn.InstanceNorm1d(2), nn.RMSNorm(15))
    2, 4, 4: nn.Sequential(nn.Conv2d(2, 2, 3, padding=1, padding_mode="reflect"), nn.Upsample(scale_factor=2.0, mode="bilinear"), nn.AvgPool2d(2), nn.LayerNorm(4), nn.Softmax(1))
    5, 4: nn.LSTM(4, 3, 2, batch_first=True, bidirectional=True)
    5, 4: nn.GRU(4, 3, bias=False)
    5, 4: nn.RNN(4, 3, nonlinearity="relu", batch_first=True)
    4,: nn.LSTMCell(4, 3)
    4,: nn.GRUCell(4, 3)
    5, 8: nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 2)
    5, 8: nn.TransformerEncoderLayer(8, 2, 16, activation="gelu", norm_first=True)
"""


def rows(text):
    return [line.strip() for line in text.strip().splitlines()]


def names_for(library):
    return {"torch": library, "nn": library.nn, "F": library.nn.functional, "np": np, "math": math}


def built(library, row):
    """A module in eval mode, and a function that gives an input with some batch size."""
    library.manual_seed(0)
    names, shape = names_for(library), (4, 6)
    if row[0].isdigit():
        shape, _, source = row.partition(":")
        model, shape = eval(source, names), ast.literal_eval(shape)
    else:
        *statements, last = row.removeprefix("[onnx] ").split("; ")
        body = "; ".join([*statements, f"return {last}"])
        exec(f"class Case(nn.Module):\n def forward(self, x): {body}", names)
        model = names["Case"]()

    def sample(batch):
        return library.tensor(np.random.default_rng(batch).standard_normal((batch, *shape), "f"))

    return model.eval(), sample


def arrays(result):
    if isinstance(result, (tuple, list)):
        return [array for part in result for array in arrays(part)]
    return [result if isinstance(result, np.ndarray) else result.detach().numpy()]


def assert_same(got, expected):
    for place, pair in enumerate(zip(arrays(got), arrays(expected), strict=True)):
        np.testing.assert_allclose(*pair, 1e-4, 2e-5, err_msg=f"result {place}", strict=True)
