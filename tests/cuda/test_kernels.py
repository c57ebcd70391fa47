"""The kernels at sizes and in layouts that the operator samples are too small to reach."""

import math
import re
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import rushlight as torch
from rushlight._formulas.translator import definitions
from rushlight.cuda import _compiling, _fallbacks, _launching, _nvrtc
from tests.oracle import Inputs, evaluate, table


class Moved(Inputs):
    def __init__(self, device):
        super().__init__(torch)
        for name in ("floats", "ints", "mask"):
            make = getattr(self, name)
            setattr(self, name, lambda *a, make=make, **k: make(*a, **k).to(device))


def same_on_both(code):
    expected, found = (evaluate(code, Moved(device)) for device in ("cpu", "cuda"))
    for ours, theirs in zip(*[x if isinstance(x, tuple) else [x] for x in (found, expected)]):
        assert ours.is_cuda
        tolerance = {2: 2e-2, 4: 2e-4, 8: 1e-10}.get(theirs.dtype.to_real().itemsize, 0)
        tolerance *= theirs.is_floating_point() or theirs.is_complex()
        torch.testing.assert_close(
            ours.cpu(), theirs, rtol=tolerance, atol=tolerance, equal_nan=True
        )


@table("""
    x = floats(10_003); x + 1, x[1:] * x[:-1], x[::-1] > x, x.half() * x.bfloat16(), x.frexp()[1]
    x = floats(70, 64); x + floats(64), x * floats(70, 1), x.T - floats(70), x[:, 1:] + 1, x.T + 0
    x = floats(3, 2, 3, 2, 3, 2, 9); x.permute(6, 4, 2, 0, 1, 3, 5).contiguous(), x.add_(x[0, 0] * 2)
    m = mask(9001); m & ~m.flip(0), m + m, torch.where(m, ints(9, 9001), 2.5), m.view(torch.int8) << 7
    z = floats(3000, dtype=torch.cfloat); z.conj() * z, z.conj().imag + 0, z.abs(), z.to(torch.cdouble)
    x = ints(256, 5000).to(torch.uint16); x * x // 7, x.to(torch.uint64) - 300, x.float().byte()
    x = floats(5000) * 99; x.to(torch.float8_e4m3fn).float(), x.half().fill_(0.1), x.long() % -7
    x = floats(50_003); x.sum(), x[1:].amax(), x.argmin(), x.std(), x.half().mean(), (x > 5).any()
    x = floats(9000, 8); x.sum(0), x.sum(1), x.argmax(0), x.T.argmax(), x.logsumexp(0), x[:, :3].amin(0)
    x = floats(3, 40, 400); x.sum((0, 2)), x.mean(1), x.norm(dim=2), x.max(2)[1], x.var(0), x.prod(0)
    x = ints(3, 4, 9000); x.argmax(1), x.T.argmin(0), x.sum(1), x.bool().all(1), x.byte().amax(1)
    x = floats(30_000); x[[77, 29_000]] = nan; x.argmax(), x.amin(), *x.cummax(0), *x.cummin(0)
    x = floats(3, 9001); x[0], x[1, 1:] = -inf, inf; x.argmax(1), x.argmin(1), (-x).argmin(1), *x.cummax(1), *x.cummin(1)
    x = ints(1, 2, 9001).byte(); x[1] = 255; x.argmax(1), x.argmin(1), x.T.argmin(0), *x.bool().max(1), *x.cummin(1)
    x = ints(9, 30_011); x.cumsum(0), x.double().cumsum(0), (x / 9).logcumsumexp(0), *x.cummax(0)
    x = ints(9, 5000, 3); x.cumsum(0), x.cumsum(1), x.T.contiguous().cumsum(1), (x % 2 * 2 - 1).cumprod(0)
    x = floats(5, 3000); x.softmax(1), x.log_softmax(0), x.half().softmax(1), x[:, :7].softmax(1)
    x = ints(50, 3, 1001); *x.sort(), *x.sort(0, True), *x.topk(9), *x.kthvalue(77), *x.mode()
    x = floats(5003); x[::9] = nan; *x.sort(), *x.half().sort(0, True), x.nanmedian(), x.bool().argsort()
    x = floats(2, 4100); x[0, :7] = x.new_tensor([0, -0.0, inf, -inf, nan, -nan, 0]); *x.sort(), *x.double().sort(1, True)
    x = ints(999, 2100) - 500; *x.sort(0, True), *x.short().sort(), *x.byte().sort(), *x.char().sort(0, True), *(x / 7).bfloat16().sort()
    x = ints(3, 2048 * 258 + 8).int(); x.cumsum(0, dtype=x.dtype), x[:20_000].view(2, -1).float().cumsum(1)
    a = floats(9, 5, 3); *torch.linalg.qr(a), *torch.linalg.qr(a, "complete"), *torch.linalg.qr(a.mT + 1j * a.mT.flip(1))
    a = floats(2, 4, 5, 3); u, s, v = torch.linalg.svd(a, False); s, u * s[..., None, :] @ v, torch.linalg.eigvalsh(a.mT @ a)
    x = ints(40, 3000); *x.unique(True, True, True), x.bincount(), torch.bucketize(x, x[:9].sort()[0])
    x, i = floats(50, 64), ints(50, 300); x[i], x[:, i], x[i, i], x[i - 50, 1:], x.half()[i, :8]
    x, m = floats(40, 70), mask(40, 70); x[m], x.T[m.T], m.nonzero(), x[m[:, 0]], x.masked_scatter(m, x)
    i = ints(5, 999); [floats(5).to(t).index_add_(0, i, (i % 2).to(t)) for t in (torch.half, torch.cdouble)][1]
    i = ints(5, 999); i.byte()[:5].clone().scatter_reduce_(0, i, i.byte(), "amax"), i.bincount(i.double())
    a = floats(3, 1, 20, 30); a @ floats(4, 30, 5), a.mT @ a, a[0, 0, :, ::2] @ floats(15), a.half() @ a.half().mT
    a = floats(20, 30).bfloat16(); a @ a.T, ints(9, 2, 5, 7) @ ints(9, 7, 3), a[:, :0] @ a.T[:0]
    x = floats(1)[0]; torch.add(torch.tensor(2.0, device="cpu"), 3, out=x), x
    x = ints(9, 3); torch.logspace(0, 19, 20, 3, dtype=torch.int64, device=x.device), x.double().igammac(x + 1)
    a = floats(300, 300, dtype=torch.double) + 30 * floats(300).double().sign().diag(); a.inverse(), a.slogdet()[1]
    x = floats(6, 37); torch.fft.rfft2(x), torch.fft.ihfft(x[1:]), torch.fft.hfft(x + 1j, 40), torch.fft.ifft(x, dim=0)
""")
def test_same_as_the_cpu(code):
    same_on_both(code)


@pytest.mark.parametrize("dim", [None, 0, 1])
@table("""
    x = floats(300, 250) + 1e4
    x = floats(300, 250); x[0, 0] = 1e9
    x = floats(300, 250); x[:5] += 1e6
    x = floats(300, 250).T.bfloat16()
    x = floats(70_000, 2).fill_(0.1)
    x = floats(300, 250); x[0, 1], x[-1, -1], x[9, 9] = inf, -inf, nan
""")
def test_a_large_variance_is_rounded_once(code, dim):
    x = evaluate(f"{code}; x", Moved("cuda"))
    exact = x.cpu().double().var(dim).to(x.dtype)
    rounding = torch.finfo(x.dtype).eps
    torch.testing.assert_close(x.var(dim).cpu(), exact, rtol=rounding, atol=0, equal_nan=True)


EDGES = [-math.inf, -1e30, -3, -1, -0.5, -0.0, 0, 1e-20, 0.5, 1, 2, 50, 1e30]


@pytest.mark.parametrize(
    "name",
    [
        "exp",
        "log",
        "sqrt",
        "sin",
        "cos",
        "tan",
        "asin",
        "acos",
        "atan",
        "sinh",
        "cosh",
        "tanh",
        "asinh",
        "acosh",
        "atanh",
    ],
)
def test_complex_functions_on_and_off_their_cuts(name):
    parts = torch.tensor(EDGES[1:], dtype=torch.double)
    z = torch.complex(*torch.meshgrid(parts, parts, indexing="ij"))
    expected, found = getattr(z, name)(), getattr(z.cuda(), name)().cpu()
    is_finite = expected.isfinite()
    assert found.isfinite().equal(is_finite)
    torch.testing.assert_close(found[is_finite], expected[is_finite], rtol=1e-14, atol=1e-300)


def test_offsets_of_64_bits(monkeypatch, simulator):
    if simulator:
        monkeypatch.setattr(_launching, "WIDE_COUNT", 0)
        return same_on_both("x = floats(7, 11, 13); x.permute(2, 0, 1) + floats(11), x.mT.argmax()")
    x = torch.zeros(2**16 + 1, 2**16, dtype=torch.uint8, device="cuda")
    x[-1, -1] = 3
    y = x.T[1:] + torch.ones(2**16 + 1, dtype=torch.uint8, device="cuda")
    assert (y[-1, -1].item(), x.argmax().item()) == (4, x.numel() - 1)
    assert y.sum().item() == y.numel() + 3


def test_deterministic_scatter_applies_duplicates_in_order():
    torch.use_deterministic_algorithms(True)
    try:
        same_on_both("i = ints(5, 99); floats(5).index_put_((i,), floats(99)), i.bincount(i / 3)")
    finally:
        torch.use_deterministic_algorithms(False)


@pytest.mark.parametrize(
    ("fill", "mean", "deviation"),
    [
        ("uniform_(2, 4)", 3, 12**-0.5 * 2),
        ("half().uniform_()", 0.5, 12**-0.5),
        ("normal_(1, 2)", 1, 2),
        ("double().normal_()", 0, 1),
        ("exponential_(4)", 0.25, 0.25),
        ("log_normal_(0, 0.5).log()", 0, 0.5),
        ("cauchy_().atan()", 0, math.pi * 12**-0.5),
        ("geometric_(0.25)", 4, 12**0.5),
        ("bernoulli_(0.1)", 0.1, 0.3),
        ("fill_(0.1).bernoulli()", 0.1, 0.3),
        ("long().random_(-3, 4)", 0, 2),
        ("new_ones(3).multinomial(40_001, True)", 1, (2 / 3) ** 0.5),
    ],
)
def test_samplers(fill, mean, deviation):
    def draw():
        return eval(f"x.{fill}", {"x": torch.empty(40_001, device="cuda")}).double()

    torch.manual_seed(0)
    first, second = draw(), draw()
    assert abs(first.mean() - mean) < 0.02 * deviation and abs(first.std() / deviation - 1) < 0.03
    lagged = torch.stack([first[1:], first[:-1], second[1:]]).corrcoef().triu(1)
    assert lagged.abs().max() < 0.02
    torch.manual_seed(0)
    assert draw().equal(first)


def test_philox_known_answer():
    """The authors' test vector for a key and a counter of zeros."""
    generator = torch.Generator("cuda")
    generator.set_state(torch.tensor([0, -4]).view(torch.uint8))
    words = torch.empty(257, dtype=torch.int64, device="cuda").random_(
        -(2**63), None, generator=generator
    )
    found = (words[::256].cpu() ^ -(2**63)).numpy().view(np.uint32)
    assert found.tolist() == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]


def test_randperm():
    shuffled = torch.randperm(1000, device="cuda")
    assert shuffled.sort().values.tolist() == list(range(1000)) != shuffled.tolist()


def test_every_kernel_has_a_place():
    from rushlight.cuda import _backend

    root = Path(__file__).parents[2]
    # On a GPU the kernels of these files are their definitions in operators, or are refused.
    composed = [
        "attention",
        "bags",
        "blending",
        "contraction",
        "depthwise",
        "distances",
        "grids",
        "lstm",
        "one_column",
        "quantized",
        "sparse",
        "standardising",
        "triangle",
        "winograd",
    ]
    paths = [path for path in (root / "csrc").rglob("*.cpp") if path.stem not in composed]
    text = "".join(path.read_text() for path in paths)
    on_cpu = set(re.findall(r"RL_KERNEL\((\w+)\)", text)) - {"seed", "count_bins"}
    assert on_cpu <= set(_backend.KERNELS) and len(_fallbacks.ON_THE_CPU) <= 15
    manual = (root / "docs" / "gpu.md").read_text()
    assert all(name in manual for name in _fallbacks.ON_THE_CPU)


def test_a_fallback_warns_once(recwarn):
    _fallbacks._warn_once.cache_clear()
    matrix = torch.eye(2, device="cuda") * 3
    first, second = torch.linalg.eigvals(matrix), torch.linalg.eigvals(matrix)
    assert first.is_cuda and first.tolist() == second.tolist() == [3, 3]
    assert [str(warning.message)[:21] for warning in recwarn] == ["eig has no GPU kernel"]


TYPES = {1: ["BoolByte"], 2: ["int64_t", "uint8_t"], 4: ["float"], 8: ["Complex<float>"]}
MORE_TYPES = {2: ["int8_t", "int16_t", "int32_t", "uint16_t", "uint32_t", "uint64_t"]}
MORE_TYPES |= {4: ["double"], 8: ["Complex<double>"]}


@pytest.mark.skipif(not find_spec("cupy"), reason="needs CuPy and NVRTC")
@pytest.mark.parametrize("family", sorted({f.family for f in _compiling.formulas().kernels()}))
def test_nvrtc_compiles_every_formula(family, full):
    kernels = [f for f in _compiling.formulas().kernels() if f.family == family]
    lines = [_compiling._expanded("operands.cuh"), "namespace rl::gpu {", definitions(kernels)]
    for formula in kernels:
        for bit, kinds in TYPES.items():
            for kind in (kinds + MORE_TYPES.get(bit, []) * full) * bool(formula.dtypes & bit):
                kind = kind.replace("float", "double") if formula.branches else kind
                given = ["*flag" if k == "mask" else "*x" for k in formula.parameters.values()]
                call = f"{formula.identifier}_kernel::apply<{kind}>({', '.join(given)})"
                head = f"__global__ void k{len(lines)}({kind}* x, bool* flag, void* y)"
                lines.append(f"{head} {{ auto z = {call}; *(decltype(z)*)y = z; }}")
    assert _nvrtc.compile_kernel("\n".join([*lines, "}"]), 90).startswith(b"\x7fELF")


@pytest.mark.parametrize("size", [2.0**-100, 2.0**125])
def test_sums_and_squares_out_of_range(size):
    rows = torch.rand(30, 40) * size

    def moments(x):
        standardised = torch.nn.functional.layer_norm(x, (40,), eps=0)
        return x.mean(1), x.norm(2, 1), torch.cdist(x, x), standardised * size

    for found, expected in zip(moments(rows.cuda()), moments(rows), strict=True):
        torch.testing.assert_close(found.cpu(), expected, rtol=1e-5, atol=size * 1e-5)


@pytest.mark.skipif(not find_spec("cupy"), reason="needs CuPy and NVRTC")
def test_a_gpu_newer_than_nvrtc_gets_ptx():
    assert b".entry k(" in _nvrtc.compile_kernel('extern "C" __global__ void k() {}', 990)


@pytest.mark.parametrize("shape", [(3, 5, 2), (2, 40), (40, 2)])
@pytest.mark.parametrize("is_full", [False, True])
def test_svd_survives_a_jacobi_iteration_that_stalls(shape, is_full, simulator, monkeypatch):
    if simulator:
        monkeypatch.setattr(simulator.libraries.Solver, "stalls", True)
    a = torch.randn(shape, dtype=torch.cdouble)
    u, s, vh = (x.cpu() for x in torch.linalg.svd(a.cuda(), is_full))
    torch.testing.assert_close(u[..., :2] * s[..., None, :] @ vh[..., :2, :], a)
    torch.testing.assert_close(torch.linalg.svdvals(a.cuda()).cpu(), s)


def test_normal_neighbours_are_independent():
    """A thread makes four, a block's width apart."""
    rows = torch.randn(60, 4, 256, device="cuda").transpose(0, 1).flatten(1)
    assert torch.cat([rows, rows.square()]).corrcoef().triu(1).abs().max() < 0.05
