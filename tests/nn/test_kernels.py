"""The layers' kernels, at sizes and in layouts that the operator samples do not reach."""

import pytest

import rushlight
from tests.oracle import Inputs, agrees, evaluate, refuses, table
from tests.processes import printed_by

PRELUDE = (
    "F = torch.nn.functional; last = lambda x: x.contiguous(memory_format=torch.channels_last); "
)


@table("""
    F.conv2d(leaf(3, 70, 19, 21), leaf(150, 70, 3, 3), leaf(150), 1, 1)
    F.conv2d(leaf(9, 5, 40, 33), leaf(7, 5, 5, 4), None, (2, 3), (4, 0), (2, 1))
    F.conv2d(last(leaf(2, 12, 9, 8)), leaf(18, 4, 3, 3), leaf(18), 2, 1, 1, 3)
    F.conv2d(leaf(2, 40, 9, 8).flip(3)[:, ::2], leaf(30, 20, 1, 1), leaf(30))
    F.conv2d(leaf(2, 30, 9, 8), leaf(40, 30, 1, 1), leaf(40))
    F.conv2d(leaf(2, 6, 20, 37), leaf(6, 1, 7, 7), leaf(6), 1, 3, 1, 6)
    F.conv2d(leaf(2, 6, 20, 37), leaf(6, 1, 3, 3), None, 2, 1, 1, 6)
    F.conv2d(leaf(2, 19, 20, 37), leaf(19, 1, 7, 7), leaf(19), 1, 3, 1, 19)
    F.conv2d(last(leaf(2, 40, 33, 9)), leaf(40, 1, 3, 5), None, 2, 1, 1, 40)
    F.conv2d(last(leaf(1, 32, 9, 300)), last(leaf(32, 1, 2, 3)), leaf(32), (1, 3), (4, 0), (3, 2), 32)
    F.conv2d(leaf(2, 16, 9, 8).flip(3)[:, ::2], leaf(8, 1, 4, 4), None, 1, "same", 1, 8)
    F.conv1d(leaf(2, 24, 400), leaf(24, 1, 31), leaf(24), 1, 15, 1, 24)
    F.conv_transpose2d(leaf(2, 9, 5, 70), leaf(9, 1, 4, 3), leaf(9), (2, 3), (5, 1), (1, 2), 9, (3, 2))
    F.avg_pool2d(leaf(5, 9, 40, 33), (3, 4), (2, 1), (1, 2), True, False), F.avg_pool1d(leaf(70, 50), 7, 3, 2, True)
    F.avg_pool3d(leaf(2, 9, 6, 7, 8).contiguous(memory_format=torch.channels_last_3d), 3, 2, 1)
    F.avg_pool2d(floats(2, 9, 8).masked_fill(ints(20, 2, 9, 8) == 0, inf), 3, 1, 1)
    F.adaptive_avg_pool2d(last(leaf(2, 19, 23, 8)), (5, 11)), F.adaptive_avg_pool1d(leaf(3, 2000), 3)
    F.adaptive_max_pool2d(last(leaf(2, 19, 23, 30)), (5, 41), True), F.adaptive_max_pool3d(leaf(2, 7, 9, 40), (3, 4, 3), True)
    F.max_pool1d(leaf(3, 200), 11, 4, 3, return_indices=True), F.max_pool2d(leaf(2, 9, 100), 3, return_indices=True)
    [F.interpolate(leaf(2, 3, 150, 90), size, mode="bicubic") for size in ((400, 130), (40, 90), (150, 20))]
    F.interpolate(last(leaf(2, 19, 9, 8)), (20, 5), mode="bilinear"), F.interpolate(leaf(50, 3, 4, 5), scale_factor=3)
    F.interpolate(leaf(2, 3, 4, 5, 6), (7, 3, 9), mode="trilinear"), F.interpolate(leaf(1, 1, 90), 33, mode="linear")
    [F.interpolate(x, (50, 170), mode="bicubic", antialias=True) for x in (ints(256, 1, 3, 140, 90).byte(), last(ints(256, 2, 3, 30, 200).byte()))]
    [F.pad(x, (2, 3, 0, 4), mode) for mode in ("reflect", "replicate") for x in (leaf(3, 9, 40, 7), last(leaf(2, 9, 6, 7)))]
    F.pad(leaf(2, 3, 5), (5, 2), "circular"), F.pad(floats(3, 40, 30, 20), (1, -2, 0, 3, 2, 0), value=2)
    [F.grid_sample(x, leaf(2, 13, 11, 2), mode, pad, align) for mode in ("bilinear", "nearest") for pad in ("zeros", "border", "reflection") for align in (False, True) for x in (leaf(2, 3, 9, 8),)]
    F.grid_sample(last(leaf(2, 19, 9, 8)), leaf(2, 2, 13, 11).permute(0, 2, 3, 1), align_corners=False)
    F.grid_sample(leaf(2, 3, 4, 5, 6), leaf(2, 3, 7, 9, 3), padding_mode="reflection", align_corners=True)
    F.embedding_bag(ints(30, 400), leaf(30, 83), torch.tensor([0, 3, 3, 300]), mode="sum", per_sample_weights=leaf(400), padding_idx=2).detach()
    F.pdist(floats(40, 19)), F.multilabel_margin_loss(floats(3, 20), ints(21, 3, 20) - 1)
    F.conv3d(leaf(2, 9, 4, 5, 11).mT, leaf(9, 1, 2, 3, 3), None, 1, 1, 1, 9), F.embedding(ints(9, 50), leaf(9, 37))
    F.layer_norm(leaf(21, 13), (13,), leaf(13), leaf(13)), F.group_norm(leaf(5, 6, 11), 2, leaf(6), leaf(6))
    F.group_norm(last(leaf(3, 12, 50, 44)), 3, leaf(12), leaf(12)), F.instance_norm(last(leaf(2, 9, 61, 63)))
    [F.batch_norm(last(leaf(2, 10, 70, 48)), leaf(10).detach(), leaf(10).detach().abs(), leaf(10), None, training) for training in (False, True)]
    F.conv2d(leaf(3, 5, 7, 3), leaf(5, 1, 3, 3), leaf(5), 1, 1, 1, 5)
    F.conv2d(last(leaf(3, 9, 60, 70)), leaf(1, 9, 6, 7), leaf(1), (1, 3))
    F.conv_transpose2d(leaf(2, 6, 5, 7), leaf(6, 4, 2, 3), leaf(4), (2, 3))
    F.max_pool2d(last(leaf(2, 19, 11, 9)), 3, 2, 1, return_indices=True)
    F.conv1d(leaf(1, 2, 3000), leaf(3, 2, 1500))
    F.conv2d(leaf(0, 3, 5, 5), leaf(4, 3, 2, 2))
    F.conv_transpose2d(leaf(2, 6, 5, 7), leaf(6, 4, 3, 5), leaf(8), (4, 6), (3, 1), (1, 2), 2, (6, 4))
    F.max_pool2d(leaf(2, 3, 50, 67), 3, 2, 1, return_indices=True)
    F.max_pool2d(last(leaf(2, 3, 30, 41)), (2, 3), (1, 3), 1, 2, True)
    F.max_pool1d(torch.full((2, 40), -inf), 3, 1, 1, return_indices=True)
    F.max_pool2d(floats(2, 9, 40).masked_fill(mask(2, 9, 40) & mask(2, 9, 40), nan), 2, return_indices=True)
    F.max_pool1d(leaf(2, 3, 333), 50, 41, 25, 1, True, True), F.adaptive_max_pool2d(leaf(2, 3, 7, 7), 1, True)
    F.max_pool3d(ints(3, 2, 2, 9, 8, 40).float(), (2, 3, 19), (2, 1, 7), (1, 1, 9), (3, 2, 1), return_indices=True)
    F.max_pool1d(torch.tensor([-inf, -0.0, 0, nan])[ints(4, 9, 1) % (ints(4, 9, 90) + 1)], 40, 9, 7, return_indices=True)
    F.max_pool1d(floats(4, 200).masked_fill(ints(30, 4, 200) == 0, nan), 37, return_indices=True)
    F.adaptive_avg_pool3d(leaf(2, 7, 9, 11), (3, 4, 13)), F.adaptive_avg_pool2d(last(leaf(2, 3, 9, 8)), 5)
    leaf(2, 21, 5, 7).softmax(1), leaf(21, 40).log_softmax(0), floats(3, 9, 17).half().log_softmax(1)
    x = floats(4, 20); x[:, 0], x[0, 1:4] = -inf, torch.tensor([inf, nan, -inf]); x.softmax(0), x.log_softmax(0), x[:0].softmax(0)
    F.smooth_l1_loss(leaf(5, 40), leaf(5, 40), beta=0.3), F.huber_loss(leaf(40), leaf(40), "none", 0.7)
    F.avg_pool2d(last(leaf(2, 3, 9, 8)), 3, 2, 1)
    F.batch_norm(last(leaf(4, 20, 9, 8)), None, None, leaf(20), leaf(20), True)
    F.group_norm(last(leaf(4, 20, 9, 8)), 5, leaf(20), leaf(20))
    F.layer_norm(leaf(300, 70).T + 1e3, (300,), leaf(300), leaf(300))
    F.interpolate(leaf(1, 2, 30, 21), (7, 40), mode="bilinear", antialias=True)
    F.interpolate(leaf(1, 2, 30, 21), scale_factor=0.37, mode="lanczos", antialias=True)
    [F.interpolate(floats(1, 1, 9, width), scale_factor=(2.1, 1.005)) for width in (110, 111)]
    [F.interpolate(last(floats(1, channels, 70, 70)), scale_factor=1.005) for channels in (3, 4)]
    w = torch.ones(4, 2, requires_grad=True); F.embedding_bag(ints(4, 7), w, torch.tensor([0, 3, 3]), mode="max").sum().backward(); w.grad
    F.huber_loss(leaf(3) + torch.tensor([inf, 0, 0]), torch.zeros(3).double())
    F.normalize(leaf(2, 3), dim=None), F.pad(floats(2), (1, 1), value=-0.0).signbit()
    F.affine_grid(leaf(2, 2, 3), (2, 1, 4, 1), False), F.affine_grid(leaf(2, 3, 4), (2, 1, 2, 3, 4), True)
    F.gumbel_softmax(leaf(4, 5), 0.5, True)
    F.fold(leaf(2, 18, 20), (7, 9), (3, 2), (1, 2), 1, 2)
    F.lp_pool2d(leaf(2, 4, 4).relu(), 2, 2).detach()
    F.grouped_mm(floats(9, 4), floats(3, 4, 8), offs=torch.tensor([2, 2, 9]).int())
    F.grouped_mm(floats(4, 12), floats(12, 8), offs=torch.tensor([4, 12]).int())
    F.linear(leaf(40, 300), leaf(500, 300), leaf(500))
    F.linear(leaf(3, 5000), leaf(7, 5000), leaf(7))
    F.linear(floats(70, 300, dtype=torch.bfloat16), floats(290, 300, dtype=torch.bfloat16), floats(290, dtype=torch.bfloat16))
    torch.baddbmm(leaf(3, 90, 1), leaf(3, 90, 400), leaf(3, 400, 2))
""")
def test_agrees(code):
    agrees(PRELUDE + code)


@table("""
    leaf(2, 3, 130, 24), leaf(2, 3, 77, 24), leaf(2, 3, 77, 9)
    *[leaf(2, 101, 3, 16).transpose(1, 2)] * 3, is_causal=True
    leaf(2, 60, 4), leaf(2, 50, 4), leaf(2, 50, 2), is_causal=True, scale=0.3
    leaf(2, 4, 1, 64), leaf(2, 4, 300, 64), leaf(2, 4, 300, 64), mask(2, 1, 1, 300)
    leaf(2, 2, 50, 8), leaf(2, 2, 3, 8), leaf(2, 2, 3, 8), mask(50, 3)
    leaf(2, 6, 20, 8), leaf(2, 2, 30, 8), leaf(2, 2, 30, 8), floats(6, 20, 30).double(), enable_gqa=True
    leaf(1, 2, 5, 8), leaf(1, 2, 8, 7).mT, leaf(1, 1, 7, 8), leaf(5, 7)
""")
def test_attention(code, both_paths):
    from torch.nn.attention import SDPBackend, sdpa_kernel

    with sdpa_kernel(SDPBackend.MATH):  # the only one with second derivatives
        agrees(f"{PRELUDE}F.scaled_dot_product_attention({code})", strides=False)


@table("""
    F.conv2d(leaf(3, 70, 19, 21), leaf(150, 70, 3, 3), leaf(150), 1, 1)
    F.scaled_dot_product_attention(leaf(2, 130, 24), leaf(2, 77, 24), leaf(2, 77, 9), mask(130, 77))
    F.scaled_dot_product_attention(*[leaf(2, 101, 3, 16).transpose(1, 2)] * 3, is_causal=True)
    F.batch_norm(leaf(4, 20, 9, 8), None, None, leaf(20), leaf(20), True)
    F.group_norm(leaf(4, 20, 9), 5, None, leaf(20))
    F.group_norm(last(leaf(4, 20, 9, 3)), 5, leaf(20), leaf(20))
    F.conv2d(last(leaf(5, 40, 60, 19)), leaf(40, 1, 3, 3), leaf(40), 1, 1, 1, 40)
    [F.grid_sample(leaf(2, 19, 9, 8), leaf(2, 13, 11, 2), "bilinear", pad, False) for pad in ("zeros", "border", "reflection")]
    F.grid_sample(leaf(2, 3, 4, 5, 6), leaf(2, 3, 7, 9, 3), padding_mode="reflection", align_corners=True)
    F.embedding_bag(ints(30, 4000), leaf(30, 83), torch.tensor([0, 3, 3, 300]), mode="sum", per_sample_weights=leaf(4000))
    F.pdist(leaf(40, 19)), torch.cdist(leaf(2, 9, 5), leaf(7, 5))
    F.layer_norm(leaf(300, 70), (70,), leaf(70), leaf(70))
    F.rms_norm(leaf(3, 7, 9), (7, 9), leaf(7, 9))
    F.cross_entropy(leaf(30, 70, 2), ints(70, 30, 2), floats(70).double().abs(), ignore_index=3)
    leaf(30, 70).softmax(0), leaf(30, 70).log_softmax(1)
    torch.nn.LSTM(5, 190).double()(leaf(3, 2, 5))[0]
    torch.nn.LSTM(5, 70).double()(leaf(4, 13, 5), (leaf(1, 13, 70), leaf(1, 13, 70)))[1]
    torch.nn.LSTM(5, 40, 2).double()(leaf(9, 3, 5))[0]
""")
def test_backward_kernels_match_the_definitions_and_any_thread_count(code):
    """With a graph being built, gradients come from the definitions, which agrees() checks."""
    found, threads = [], rushlight.get_num_threads()
    for count, create_graph in ((1, False), (3, False), (1, True)):
        rushlight.set_num_threads(count)
        result = evaluate(PRELUDE + code, inputs := Inputs(rushlight))
        loss = sum(
            y.sin().sum() for y in (result if isinstance(result, (tuple, list)) else [result])
        )
        found.append(rushlight.autograd.grad(loss, inputs.leaves, create_graph=create_graph))
    rushlight.set_num_threads(threads)
    assert all(map(rushlight.equal, found[0], found[1]))
    rushlight.testing.assert_close(found[0], found[2], rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("F.cross_entropy(floats(2, 3), torch.tensor([0, 17]))", ["cross_entropy", "17"]),
        ("F.nll_loss(floats(2, 3), torch.tensor([-4, 1]))", ["nll_loss", "-4"]),
        ("F.embedding(torch.tensor([23]), floats(5, 2))", ["embedding", "23"]),
        ("F.embedding_bag(torch.tensor([[23]]), floats(5, 2))", ["embedding_bag", "23"]),
        ("F.linear(floats(2, 3), floats(4, 5))", ["linear", "[2, 3]", "[4, 5]"]),
        ("F.conv2d(floats(1, 3, 5, 5), floats(2, 4, 3, 3))", ["conv2d", "4 channels"]),
        ("F.conv1d(floats(1, 2), floats(1, 1, 1), padding='full')", ["conv1d", "'full'"]),
        ("F.conv1d(floats(1, 1, 2), floats(1, 1, 3))", ["conv1d", "[3]"]),
        ("F.max_unpool1d(floats(1, 2), torch.tensor([[0, 99]]), 2)", ["max_unpool1d", "99"]),
        ("F.binary_cross_entropy(torch.tensor([1.5]), torch.ones(1))", ["1.5"]),
        ("F.batch_norm(floats(1, 3), None, None, training=True)", ["batch_norm", "[1, 3]"]),
    ],
)
def test_refuses(code, words):
    refuses(PRELUDE + code, *words)


def test_attention_needs_no_matrix_of_scores():
    code = """
import rushlight as torch
for length in (8, 12_000):
    x = torch.randn(length, 4, requires_grad=True)
    torch.nn.functional.scaled_dot_product_attention(x, x, x, is_causal=True).sum().backward()
    print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""
    before, after = map(int, printed_by(code).split())  # a sanitizer starts from hundreds of MB
    assert (after - before) * 1024 < 12_000**2 * 4


@pytest.mark.parametrize(("centre", "spread"), [(0, 1), (300, 1), (0, 1e25), (1, 1e-6), (1, 1e-20)])
def test_pdist_keeps_its_digits_wherever_the_points_lie(centre, spread):
    rushlight.manual_seed(0)
    points = rushlight.randn(40, 19) * spread
    points[:, 0] += centre
    points[7] = points[3]
    found = []
    for x in (points.requires_grad_(), points.detach().double().requires_grad_()):
        distances = rushlight.nn.functional.pdist(x)
        found += [distances.double(), rushlight.autograd.grad(distances.sum(), x)[0].double()]
    rushlight.testing.assert_close(found[0], found[2], rtol=2e-7, atol=0)
    rushlight.testing.assert_close(found[1], found[3], rtol=0, atol=2e-5)
