"""A call with nothing to do gives its input, a view of it or a new tensor, just as PyTorch does."""

import torch

import rushlight
from tests.oracle import Inputs, evaluate, table

PRELUDE = """F = torch.nn.functional; x = floats(2, 4, 3, 3); m = x[0, 0]; v = m[0]; one = x[:, :1]
none = torch.tensor([], dtype=torch.int64); """


def ties(library, code):
    x, results = evaluate(f"{PRELUDE}x, ({code})", Inputs(library))
    results = results if isinstance(results, (tuple, list)) else [results]
    tensors = [y for y in results if isinstance(y, library.Tensor)]
    addresses = [y.untyped_storage().data_ptr() for y in (x, *tensors)]
    return [*map(addresses.index, addresses)], [y._base is not None for y in tensors]


@table("""
    one.sum(1), one.mean(1), one.prod(1), one.amax(1), one.logsumexp(1), one.nansum(1)
    one.median(1)[0], one.max(1)[0], one.mode(1)[0], one.nanmean(1), one.quantile(0.5, 1)
    one.cumsum(1), one.cumprod(1), one.cummax(1)[0], one.logcumsumexp(1), one.sort(1)[0]
    one.aminmax(dim=1)
    torch.var_mean(one, 1, correction=0)
    v[0].sum(), v[0].max(), v[0].cumsum(0), v[0].median(), v[0].sort()[0], v[0].flip(0)
    x.pow(1), x.float_power(1), x + 0, x * 1, x.clamp(min=-inf), x.round(decimals=0), +x
    x.roll(0, 1), x.roll(0), x.flip(()), x.rot90(0), x.repeat(1, 1, 1, 1), x.tile(1)
    x.repeat_interleave(1), x.repeat_interleave(1, 1), x.diff(0), x.tril(9), x.nan_to_num()
    torch.cat([x]), torch.stack([x]), torch.hstack([x]), torch.vstack([v]), torch.dstack([x])
    torch.column_stack([m]), torch.block_diag(m), torch.cartesian_prod(v), v.diag(), m.diag()
    torch.cartesian_prod(v, v), torch.combinations(v, 1), torch.kron(m, v[:1])
    torch.einsum("ij->ij", m), torch.einsum("ii->i", m), torch.einsum("abcd->acd", one)
    torch.chain_matmul(m), m.matrix_power(1), m.matrix_power(0), m.renorm(2, 0, 1e9)
    x.sum_to_size(x.shape), x.conj_physical(), x.resolve_conj(), x.type_as(x), x.positive()
    x.index_add(0, none, x[:0]), x.index_fill(0, none, 1), x.take_along_dim(none), x.msort()
    x.narrow_copy(0, 0, 1), torch.squeeze_copy(one), torch.alias_copy(x), v[:1].unique()
    torch.fft.fftshift(one, 1), torch.fft.ifftshift(one, 1), torch.fft.fft(one, dim=1)
    torch.linalg.vector_norm(one, 1, 1), torch.linalg.det(m[:1, :1]), m[:1, :1].trace()
    v[0].T, v[0].mT, v[0].H, v[0].mH, v.t(), v.flatten(), v.ravel(), v.squeeze()
    F.pad(x, (0, 0)), F.pad(x, (-1, 0)), F.pad(x, ())
    [F.pad(x, (n, 0, 0, 0), mode) for n in (0, -1) for mode in ("reflect", "replicate", "circular")]
    [F.interpolate(x, 3, mode=mode) for mode in ("nearest", "bilinear", "bicubic", "area")]
    F.avg_pool2d(x, 1), F.max_pool2d(x, 1), F.lp_pool2d(x, 1, 1), F.max_pool1d(m, 1)
    F.adaptive_avg_pool2d(x, 3), F.adaptive_max_pool2d(x, 3), F.adaptive_avg_pool1d(m, 3)
    F.adaptive_avg_pool2d(x, 1), F.adaptive_avg_pool3d(x, (4, 3, 3))
    F.unfold(x, 1), F.unfold(x, 3), F.fold(x.flatten(2), 3, 1), F.fold(one.reshape(2, 9, 1), 3, 3)
    F.dropout(x, 0), F.dropout(x, training=False), F.dropout2d(x, 0), F.alpha_dropout(x, 0)
    F.pixel_shuffle(x, 1), F.pixel_unshuffle(x, 1), F.channel_shuffle(x, 1), F.leaky_relu(x, 1)
    F.group_norm(x, 2), F.instance_norm(x), F.layer_norm(x, (3,)), F.rms_norm(x, (3,))
    F.batch_norm(x, None, None, training=True), F.local_response_norm(x, 1), F.normalize(x)
    F.embedding(torch.tensor(1), m), F.embedding_bag(torch.tensor([[1]]), m), F.glu(x, 1)
    F.scaled_dot_product_attention(x, x, x), F.conv2d(x, x)
    F.conv_transpose2d(x, x.transpose(0, 1))
    F.nll_loss(m, torch.tensor([0, 1, 2]), reduction="none"), F.grid_sample(x, x[..., :2])
""")
def test_results_share_what_pytorchs_share(code):
    (our_memory, our_views), (memory, views) = ties(rushlight, code), ties(torch, code)
    assert our_memory == memory
    assert [ours and theirs for ours, theirs in zip(our_views, views)] == our_views
