"""Sweeps every operator and layer beside PyTorch, at about a million elements, to find the cliffs.

    python benchmarks/operators.py [GLOB ...]

Each is timed in several layouts and dtypes, on awkward values, and with its backward pass. A row
is shown if one of those is under 0.7 of PyTorch's speed, or takes far more memory.
"""

import fnmatch
import importlib
import multiprocessing
import statistics
import sys
import timeit
import warnings
from pathlib import Path

VARIANTS = ["plain", "transposed", "strided", "float64", "bfloat16", "awkward", "backward"]
SETUP = """
F, nn = torch.nn.functional, torch.nn
torch.manual_seed(0)
torch.set_default_dtype(getattr(torch, variant) if "float" in variant else torch.float32)
def laid_out(t):
    if variant == "transposed" and t.ndim == 4:
        return t.contiguous(memory_format=torch.channels_last)
    if variant == "transposed":
        return t.mT.contiguous().mT
    return t.repeat_interleave(2, -1)[..., ::2] if variant == "strided" else t
def floats(*shape):
    t = torch.rand(shape) * 0.9 + 0.05
    if variant == "awkward":  # zeros, tiny and huge numbers, of both signs
        t *= torch.tensor([0, 1e-30, 1e-6, 1, -1, -200, 1e4, 1e20])[torch.randint(8, shape)]
    return laid_out(t).requires_grad_(variant == "backward")
x, y, z = (floats(1000, 1000) for _ in range(3))
image, volume = floats(8, 48, 52, 52), floats(4, 16, 25, 25, 25)
signal, tokens = floats(16, 64, 1000), floats(8, 256, 512)
i, j = (laid_out(torch.randint(1, 1000, (1000, 1000))) for _ in range(2))
c = laid_out(torch.complex(x.detach().float(), y.detach().float()).contiguous())
mask, v, index = x > 0.5, x[0].detach().clone(), i[0].clone()
order, long, triples = torch.randperm(1000), floats(1, 10**6)[0], floats(333_333, 3)
A = torch.rand(100, 100, 100).float()  # a batch keeps the cubic work in bounds
A = A @ A.mT / 100 + torch.eye(100)
(LU, pivots), (QR, tau) = torch.linalg.lu_factor(A), torch.geqrf(A)
A = laid_out(A.to(x.dtype)).requires_grad_(variant == "backward")
def with_gradient(result):
    results = result if isinstance(result, (tuple, list)) else [result]
    first = [t for t in results if getattr(t, "requires_grad", False)][0]
    leaves = [t for t in globals().values() if torch.is_tensor(t) and t.requires_grad and t.is_leaf]
    return torch.autograd.grad(first, leaves, first.detach(), allow_unused=True, retain_graph=True)
"""
# Each is made once, and then called on the input that follows it.
LAYERS = """
Conv1d(64, 64, 5) signal; Conv1d(64, 64, 31, groups=64) signal; Conv2d(48, 48, 3, 2, 1) image
Conv2d(48, 96, 1) image; Conv2d(48, 96, 1, 2) image; Conv2d(48, 48, 3, 1, 1, groups=6) image
Conv2d(48, 48, 3, 1, 2, 2) image; Conv2d(48, 96, 3, groups=48) image
Conv2d(48, 48, 5, 2, 2, groups=48) image; Conv2d(48, 1, 3) image; Conv2d(48, 96, 4, 4) image
Conv3d(16, 16, 3) volume; Conv3d(16, 16, 3, groups=16) volume; ConvTranspose2d(48, 24, 2, 2) image
ConvTranspose2d(48, 24, 4, 2, 1) image; ConvTranspose1d(64, 32, 8, 4) signal; MaxPool1d(3, 2) signal
MaxPool2d(2) image; MaxPool2d(3, 2, 1) image; MaxPool2d(5, 1, 2) image; MaxPool3d(2) volume
AvgPool1d(4) signal; AvgPool2d(2) image; AvgPool3d(2) volume; LPPool2d(2, 2) image
AdaptiveAvgPool2d(1) image; AdaptiveAvgPool2d(7) image; AdaptiveMaxPool2d(1) image
AdaptiveMaxPool1d(7) signal; FractionalMaxPool2d(2, 20) image; BatchNorm1d(1000) x
BatchNorm1d(64) signal; BatchNorm2d(48) image; BatchNorm2d(48).eval() image
InstanceNorm2d(48) image; GroupNorm(8, 48) image; LayerNorm(512) tokens; LayerNorm(52) image
RMSNorm(512) tokens; LocalResponseNorm(5) image; Upsample(scale_factor=2) image
Upsample(scale_factor=2, mode="bicubic") image; Upsample(scale_factor=0.5, mode="bilinear") image
Upsample(scale_factor=2, mode="trilinear") volume; PixelShuffle(2) image; PixelUnshuffle(2) image
ChannelShuffle(4) image; Unfold(3) image; ZeroPad2d(1) image; ReplicationPad2d(2) image
CircularPad2d(2) image; ReflectionPad1d(9) signal; Dropout() x; Dropout2d() image; AlphaDropout() x
Linear(512, 512) tokens; Embedding(1000, 64) i[:16]; EmbeddingBag(1000, 64) i[:64]
EmbeddingBag(1000, 64, mode="max") i[:64]; RNN(512, 64) tokens; GRU(512, 64) tokens
LSTM(512, 64) tokens; TransformerEncoderLayer(512, 8, 512, 0, batch_first=True) tokens
Bilinear(32, 32, 32) x[:, :32], y[:, :32]; CELU() x; ELU() x; GELU() x; GELU("tanh") x; GLU() x
Hardshrink() x; Hardsigmoid() x; Hardswish() x; Hardtanh() x; LeakyReLU() x; LogSigmoid() x
Mish() x; PReLU(48) image; ReLU() x; RReLU() x; SELU() x; SiLU() x; Softplus() x; Softshrink() x
Softsign() x; Tanhshrink() x; Softmax(1) image; LogSoftmax(-1) triples; Softmin(1) x; L1Loss() x, y
MSELoss() x, y; SmoothL1Loss() x, y; BCELoss() x, y; BCEWithLogitsLoss() x, y; PoissonNLLLoss() x, y
KLDivLoss(reduction="sum") x, y; GaussianNLLLoss() x, y, z; CrossEntropyLoss() x, index
NLLLoss() x, index; CrossEntropyLoss(label_smoothing=0.1) x, index; CrossEntropyLoss() x, y
CrossEntropyLoss() image, i[:8, None, :52].expand(8, 52, 52) % 48; SoftMarginLoss() x, y
MultiMarginLoss() x, index; MultiLabelSoftMarginLoss() x, y; MarginRankingLoss() x, y, z
MultiLabelMarginLoss() x[:64], i[:64].masked_fill(i[:64] < 20, -1); HingeEmbeddingLoss() x, y
TripletMarginLoss() x, y, z; CosineEmbeddingLoss() x, y, v; CosineSimilarity() x, y
PairwiseDistance() x, y; CTCLoss() tokens.transpose(0, 1), i[:8, :30] % 511 + 1, [256] * 8, [30] * 8
"""
# The first arguments that PyTorch accepts are used, unless the operator is in the table below.
USUAL = ["x", "x, 1", "x, y", "i", "i, j", "c", "x, y, z", "x, 1, i", "x, 1, i, y", "x, 0, 1"]
USUAL += ["x, 1, index", "x, 1, order, y", "x, (1,)", "x, (1, 0)", "1000", "x, (1000, 1000)"]
ARGUMENTS = {
    "A": """linalg.*cholesky* linalg.cond linalg.*det linalg.eig* linalg.inv* linalg.lu linalg.lu_f*
        linalg.ldl_f* linalg.matrix_rank linalg.pinv linalg.qr linalg.svd* cholesky cholesky_inverse
        geqrf logdet lu matrix_exp pinverse qr svd *_lowrank""",
    "A, A": "linalg.solve linalg.solve_ex linalg.lstsq cholesky_solve triangular_solve bmm",
    "A, A, A": "baddbmm",
    "x, y": "__r* block_diag",
    "x, torch.float64": "to",
    "x, x": "equal",
    "A[0], A, A": "addbmm",
    "A, A, upper=True": "linalg.solve_triangular",
    "A, 3": "linalg.matrix_power",
    "LU, pivots": "lu_unpack",
    "LU, pivots, A": "linalg.lu_solve",
    "A, LU, pivots": "lu_solve",
    "*torch.linalg.ldl_factor(A), A": "linalg.ldl_solve",
    "QR, tau": "linalg.householder_product",
    "QR, tau, A": "ormqr",
    "x, ind=1": "linalg.tensorinv",
    "x, v": "linalg.tensorsolve mv",
    "[x, y]": "cat *stack linalg.multi_dot",
    "[v, v]": "meshgrid",
    "v": "diag_embed diagflat linalg.vander combinations",
    "v, v": "outer cartesian_prod",
    "long, long": "dot vdot",
    "triples, triples": "cross linalg.cross",
    "x[:, :32], y[:, :32]": "cdist",
    "x[:32, :32], y[:32, :32]": "kron",
    "x, v.sort()[0]": "bucketize",
    "v.sort()[0], x": "searchsorted",
    "mask, x, y": "where",
    "x, mask": "masked_select",
    "x, mask, 0": "masked_fill",
    "x, mask, y": "masked_scatter",
    "x, i": "take",
    "x, i, 1": "take_along_dim",
    "x, i, y": "put",
    "x, (order,), y": "index_put",
    "x, 1, index, 0": "index_fill",
    "x, 1, order, y, 'amax'": "index_reduce",
    "x, 1, i, y, 'amax'": "scatter_reduce",
    "x, 0.3": "*quantile clamp* full_like fill",
    "x, 2, 0, 1": "renorm",
    "x, 2": "repeat_interleave mvlgamma",
    "x, 10": "topk kthvalue multinomial",
    "x, (2, 1)": "repeat tile",
    "x, v, v": "addr",
    "v, x, v": "addmv",
    "x, v, 0, 1": "select_scatter",
    "x, v, 0": "diagonal_scatter",
    "2, x": "polygamma special.polygamma",
    "x + 1, y": "special.zeta",
    "x, 5": "special.*polynomial*",
    "'ij,kj->i', x, y": "einsum",
    "i.flatten()": "bincount",
    "triples, bins=10": "histogramdd",
    "i, (32, 32)": "unravel_index",
    "long, 400, return_complex=True": "stft",
    "torch.view_as_complex(long.view(250, 2000, 2)), 498": "istft",
    "10**6": "arange randperm rand randn zeros ones empty signal.*",
    "0, 1, 10**6": "linspace logspace",
    "0, 9, (1000, 1000)": "randint",
    "(1000, 1000), 1.0": "full",
    "1000, 1000": "tri?_indices",
}


def calls_for(name, torch):
    path = name if "." in name or callable(vars(torch).get(name)) else f"Tensor.{name}"
    if path == f"Tensor.{name}" and not hasattr(torch.Tensor, name):
        path += "_"  # a random fill
    for arguments, globs in ARGUMENTS.items():
        if any(fnmatch.fnmatchcase(name, glob) for glob in globs.split()):
            return [f"torch.{path}({arguments})"]
    return [f"torch.{path}({arguments})" for arguments in USUAL]


def layer_calls():
    entries = [entry.strip() for entry in LAYERS.strip().replace("\n", ";").split(";")]
    return {f"nn.{entry}": [f"nn.{entry}"] for entry in entries}


def peak_megabytes():
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def cost(code, names):
    """Seconds, and the megabytes by which the process grew. None if the call is refused."""
    try:
        if code.startswith("nn."):
            layer, _, given = code.partition(") ")
            names["layer"] = eval(f"{layer})", names).requires_grad_(names["variant"] == "backward")
            names |= {f"w{k}": weight for k, weight in enumerate(names["layer"].parameters())}
            code = f"layer({given})"
        code = f"with_gradient({code})" if names["variant"] == "backward" else code
        timer = timeit.Timer(code, globals=names)
        Path("/proc/self/clear_refs").write_text("5")
        before, once = peak_megabytes(), timer.timeit(1)
        grown = peak_megabytes() - before
        return min([once, *timer.repeat(4 if once < 0.02 else once < 0.2, 1)]), grown
    except (RuntimeError, TypeError, ValueError, IndexError, AttributeError):
        return None


def measure(library, candidates):
    """By operator: the call, and its cost in each variant."""
    warnings.simplefilter("ignore")
    torch, found = importlib.import_module(library), {}
    for variant in VARIANTS:
        exec(SETUP, names := {"torch": torch, "variant": variant})
        for name, calls in candidates.items():
            print(f"\r{library}, {variant}: {name:60.60}", end="", file=sys.stderr)
            if name in found:
                found[name][1].append(cost(found[name][0], names))
            elif variant == "plain":
                for code in calls:
                    if plain := cost(code, names):
                        found[name] = code, [plain]
                        break
            if calls[0].partition("(")[0].endswith("_"):  # it has written to the inputs
                exec(SETUP, names)
    print(file=sys.stderr)
    return found


def apart(library, candidates):
    """In a process of its own, so that the libraries' threads never compete."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(measure, (library, candidates))


def main(globs):
    import torch

    from tests.conformance.test_operators import OPERATORS

    operators = sorted({op.name for op in OPERATORS if not op.name.startswith("nn.")})
    calls = {name: calls_for(name, torch) for name in operators} | layer_calls()
    calls = {name: x for name, x in calls.items() if any(fnmatch.fnmatch(name, g) for g in globs)}
    theirs = apart("torch", calls)
    ours = apart("rushlight", {name: [code] for name, (code, _) in theirs.items()})
    pairs = {name: [*zip(ours[name][1], theirs[name][1])] for name in ours}
    ratios = {name: [a and b and b[0] / a[0] for a, b in row] for name, row in pairs.items()}
    print(
        f"{'':52} {'ours, ms':>8}",
        *[f"{variant:>10}" for variant in VARIANTS],
        "  MB: ours, PyTorch's",
    )
    for name in sorted(ratios, key=lambda name: min(filter(None, ratios[name]))):
        grown = max([(a[1] - b[1], a[1], b[1]) for a, b in pairs[name] if a and b])
        # Under 50 microseconds, the timer's noise would decide.
        is_slow = any(a and b and a[0] > max(b[0] / 0.7, 5e-5) for a, b in pairs[name])
        if is_slow or grown[0] > 64 or len(calls) < 30:
            cells = [f"{ratio:10.2f}" if ratio else " " * 10 for ratio in ratios[name]]
            code = ours[name][0].removeprefix("torch.")
            print(
                f"{code:52.52} {pairs[name][0][0][0] * 1e3:8.3f}",
                *cells,
                f"{grown[1]:6.0f}{grown[2]:6.0f}",
            )
    means = [
        statistics.geometric_mean([*filter(None, column)] or [1])
        for column in zip(*ratios.values())
    ]
    print(f"{f'{len(ratios)} operators and layers':61}", *[f"{mean:10.2f}" for mean in means])
    print("Not timed:", *sorted(calls.keys() - ours.keys()))


if __name__ == "__main__":
    sys.path.append(f"{sys.path[0]}/..")
    main(sys.argv[1:] or ["*"])
