"""Seeded programs of views, writes, reductions and gradients, compiled against eager."""

import math
import random

import pytest

import rushlight as torch

UNARY = """-x; x.abs(); x.tanh(); x * x; x.square() * 0.25; 1 - x; x / 3; x.relu();
    x.abs().add(1).sqrt(); x.clamp(-1, 1); x.clone(); x.contiguous();
    x.double().sin().to(x.dtype); x.masked_fill(x > 0.5, 0); x.sigmoid();
    torch.zeros_like(x) + x; x.flatten(); x.detach(); 2 / (x.abs() + 1)"""
BINARY = """x + y; x - y; x * y; x / (y.abs() + 1); torch.maximum(x, y);
    torch.where(y > 0.25, x, y); x.add(y, alpha=2); torch.addcmul(x, x, y);
    torch.lerp(x, y, 0.25)"""
ALONG = """x.sum(d); x.mean(d, True); x.amax(d); x - x.amin(d, True); x.softmax(d);
    x.log_softmax(d); x / (x.norm(dim=d, keepdim=True) + 1); x.tanh().prod(d); x.flip(d);
    x.unsqueeze(d); x.cumsum(d); x.transpose(d, -1); x.movedim(d, 0); x.select(d, k);
    x.narrow(d, k, n - k); x.roll(k, d); x.mean(); x.narrow(d, 0, k + 1);
    torch.cat((x.narrow(d, k, n - k) * 2, -x.narrow(d, 0, k)), d); x.logsumexp(d);
    torch.stack((x, x.cos(), x * 2), d); torch.stack((x + 1, -x), -1); x.unflatten(d, (f, -1));
    x.transpose(d, 0)[::-1]; x.transpose(d, 0)[::2]; x.var(d, False);
    x.sum((d, -1) if d + 1 < x.ndim else d);
    x.unsqueeze(d).expand(*x.shape[:d], 3, *x.shape[d:]); (x > 0.25).sum(d).to(x.dtype);
    x.diff(1, d, x); x.narrow(d, 0, n - 1) + x.narrow(d, 1, n - 1);
    x - x.select(d, k).unsqueeze(d)"""
WRITES = """x.mul_(0.5); x.add_(y); x.copy_(y); x.select(d, k).neg_(); x.narrow(d, 0, k).zero_();
    x.tanh_()"""
# These are exact where the steps before them are, so they go in programs with no reductions.
ROUNDING = """x.bfloat16().mul(3).add(1).to(x.dtype); (x * 9).to(torch.int8).mul(2).to(x.dtype);
    (x.half() * x.half()).to(x.dtype); (x * 4).floor(); x.long().remainder(3) + x"""
EXACT = "sum mean softmax norm prod logsumexp var"


def choices(text):
    return [code.strip() for code in text.split(";")]


def run(seed, sizes, log, is_wide=False):
    rng = random.Random(seed)
    torch.manual_seed(seed)
    is_exact, wants_grad = rng.random() < 0.3, rng.random() < 0.3
    dtype = torch.float32 if is_exact or rng.random() < 0.5 else torch.float64
    shape = [rng.choice(sizes) for _ in range(rng.randint(1, 4))]
    while math.prod(shape) > 60 * max(sizes):
        shape.pop(0)
    shapes = [shape, *[[rng.choice((n, n, 1)) for n in shape] for _ in range(2)]]
    leaves = [torch.randn(x).to(torch.float64 if is_wide else dtype) for x in shapes]
    leaves = [x.requires_grad_(wants_grad) for x in leaves]
    pool = [*leaves]
    along = [
        code for code in choices(ALONG) if not (is_exact and any(map(code.count, EXACT.split())))
    ]
    kinds = [choices(UNARY), choices(BINARY), choices(BINARY), along, along]
    kinds += [choices(WRITES)] * (not wants_grad) + [choices(ROUNDING)] * is_exact
    for _ in range(rng.randint(2, 24)):
        code, x, y = rng.choice(rng.choice(kinds)), rng.choice(pool[-2:]), rng.choice(pool)
        d = rng.randrange(x.ndim or 1)
        n = x.size(d) if x.ndim else 1
        k, f = rng.randrange(n or 1), rng.choice([f for f in range(1, n + 2) if n % f == 0])
        try:
            pool.append(
                eval(code, {"torch": torch}, {"x": x, "y": y, "d": d, "n": n, "k": k, "f": f})
            )
            log.append(f"{code} with {list(x.shape)}, {list(y.shape)}, {d=} {k=} {f=}")
        except (RuntimeError, IndexError):
            continue
        if pool[-1].numel() > 600 * max(sizes):
            pool.pop()
        if len(pool) > 2 and rng.random() < 0.7:
            del pool[rng.randrange(len(pool) - 1)]
    if wants_grad and pool[-1].requires_grad:
        found = torch.autograd.grad(pool[-1].sin().sum(), leaves, allow_unused=True)
        return [pool[-1], *[x.flatten() for x in found if x is not None]], False
    return pool[-rng.randint(1, 3) :] + leaves, is_exact


def largest(x):
    return x.detach().nan_to_num(0, 0, 0).abs().max().item() if x.numel() else 0


def check(seed, sizes):
    log = []
    (expected, is_exact), (found, _) = run(seed, sizes, log), torch.compile(run)(seed, sizes, [])
    truths = expected if is_exact else run(seed, sizes, [], True)[0]
    for ours, eager, truth in zip(found, expected, truths, strict=True):
        # Eager's own error tells how much the program magnifies a rounding.
        share = 1e-7 if eager.dtype is torch.float64 else 2e-4
        tolerance = 0 if is_exact else share * (largest(eager) + 1) + 30 * largest(eager - truth)
        torch.testing.assert_close(
            ours,
            eager,
            rtol=0,
            atol=tolerance,
            equal_nan=True,
            check_stride=True,
            msg=lambda text: "\n".join([f"seed {seed}", *log, text]),
        )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("part", range(4))
def test_small(part, any_size, full):
    for seed in range(part, 40_000 if full else 2000, 4):
        check(seed, (1, 2, 3, 4, 6, 8, 12, 17, 32))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("part", range(2))
def test_many_tiles(part, full):
    for seed in range(part, 3000 if full else 150, 2):
        check(seed, (2, 3, 16, 24, 70, 300, 1000, 5000))
