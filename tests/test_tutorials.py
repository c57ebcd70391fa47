"""What the classic tensor tutorials teach. `classic` tests use old spellings."""

import io

import numpy as np
import pytest

import rushlight as torch

pytestmark = pytest.mark.filterwarnings("ignore")


def close(tensor, expected, tolerance=1e-4):
    assert tuple(tensor.shape) == np.shape(expected), tensor
    assert np.allclose(tensor.tolist(), expected, rtol=tolerance, atol=tolerance), tensor


def test_creation():
    for make in (torch.empty, torch.rand, torch.randn, torch.ones, torch.zeros, torch.Tensor):
        assert make(5, 3).size() == (5, 3) and make(5, 3).dtype is torch.float32
    assert torch.ones((2, 3, 3)).sum() == 18 and torch.zeros((2, 3, 3)).sum() == 0
    assert torch.tensor([0, 1]).dtype is torch.int64
    assert torch.tensor(3.14159).dim() == 0 and torch.tensor([]).shape == (0,)
    assert torch.full((4, 2), 1.0).tolist() == [[1.0, 1.0]] * 4
    assert torch.eye(2, 3).tolist() == [[1, 0, 0], [0, 1, 0]]
    assert torch.arange(2, 10, 2).tolist() == [2, 4, 6, 8]
    assert torch.range(1, 4).tolist() == [1, 2, 3, 4]
    close(torch.linspace(2, 10, 6), [2, 3.6, 5.2, 6.8, 8.4, 10])
    close(torch.logspace(1, 20, 6), [10, 6.3096e4, 3.9811e8, 2.5119e12, 1.5849e16, 1e20])
    assert torch.empty(2, layout=torch.strided, device="cpu").device == torch.device("cpu")


def test_like_and_new():
    x = torch.ones(2, 2, dtype=torch.double)
    for like in ["zeros", "ones", "empty", "rand", "randn"]:
        made = getattr(torch, like + "_like")(x)
        assert (made.shape, made.dtype) == (x.shape, torch.double)
    assert torch.randn_like(x, dtype=torch.float).dtype is torch.float32
    assert torch.full_like(x, 12.2).tolist() == [[12.2] * 2] * 2
    drawn = torch.randint_like(x, 20, 100)
    assert ((drawn >= 20) & (drawn < 100)).all()
    assert x.new_ones(5, 3).dtype is x.new_zeros(1).dtype is x.new_full((1,), 2).dtype is x.dtype
    small = torch.ones((2,), dtype=torch.int8).new_tensor([[0, 1], [2, 3]])
    assert repr(small) == "tensor([[0, 1],\n        [2, 3]], dtype=torch.int8)"


def test_types():
    table = {
        "Float": ("float", torch.float32, 4),
        "Double": ("double", torch.float64, 8),
        "Half": ("half", torch.float16, 2),
        "Byte": ("byte", torch.uint8, 1),
        "Char": ("char", torch.int8, 1),
        "Short": ("short", torch.int16, 2),
        "Int": ("int", torch.int32, 4),
        "Long": ("long", torch.int64, 8),
    }
    for name, (method, dtype, size) in table.items():
        kind = getattr(torch, name + "Tensor")
        x = getattr(torch.tensor([1.0, 2.0]), method)()
        assert x.dtype is dtype and x.element_size() == size and isinstance(x, kind)
        assert x.type() == f"torch.{name}Tensor" and kind([1, 2]).dtype is dtype
        assert torch.ones(1).type(kind).dtype is dtype and x.is_signed() == (name != "Byte")
        assert x.numpy().tolist() == [1, 2]
    assert torch.ones(1).to("cpu", torch.double).dtype is torch.float64
    try:
        torch.set_default_tensor_type("torch.DoubleTensor")
        assert torch.tensor([1.0]).dtype is torch.Tensor(1).dtype is torch.float64
    finally:
        torch.set_default_tensor_type("torch.FloatTensor")


def test_attributes():
    x = torch.zeros(5, 3)
    rows, columns = x.size()
    assert isinstance(x.size(), tuple) and x.shape == x.size() and (rows, columns) == (5, 3)
    assert repr(x.shape) == "torch.Size([5, 3])"
    assert x.numel() == x.nelement() == torch.numel(x) == 15 and x.dim() == 2
    assert torch.is_tensor(x) and not torch.is_tensor([1]) and torch.is_storage(x.storage())
    assert not x.is_cuda and not x.is_pinned() and x.cpu() is x and str(x.device) == "cpu"
    one = torch.tensor([3.5])
    assert (one.item(), float(one), int(one)) == (3.5, 3.5, 3)
    with pytest.raises(RuntimeError):
        x.item()


def test_four_ways_to_add():
    a, b, result = torch.rand(3, 5), torch.rand(3, 5), torch.empty(3, 5)
    expected = a.numpy() + b.numpy()
    assert torch.add(a, b, out=result) is result
    for total in (a + b, torch.add(a, b), result, a.add_(b), a):
        close(total, expected)


def test_arithmetic():
    x, y = torch.tensor([1.0, 2, 4, 8]), torch.tensor([2.0, 3, 4, 5])
    close(torch.stack([x - y, x * y]), [[-1, -1, 0, 3], [2, 6, 16, 40]])
    close(torch.stack([x / y, x**y]), [[0.5, 2 / 3, 1, 1.6], [1, 8, 256, 32768]])
    close(torch.exp(x), np.exp([1, 2, 4, 8]))
    grid = torch.arange(3).reshape((3, 1)) + torch.arange(2).reshape((1, 2))
    assert grid.tolist() == [[0, 1], [1, 2], [2, 3]]
    z = torch.tensor([-1.5, 0.5, 2.75])
    close(torch.stack([z.ceil(), z.floor(), z.round()]), [[-1, 1, 3], [-2, 0, 2], [-2, 0, 3]])
    close(torch.stack([z.frac(), torch.clamp(z, 0, 1)]), [[-0.5, 0.5, 0.75], [0, 0.5, 1]])


def test_memory_reuse():
    x, y = torch.tensor([1.5]), torch.tensor([6.5])
    z = torch.zeros_like(y)
    same, address = x, z.data_ptr()
    z[:] = x + y
    x += y
    assert x is same and z.data_ptr() == address and x.item() == z.item() == 8
    copy = x.clone()
    assert x.copy_(torch.tensor(1.0)).item() == 1 and copy.item() == 8


def test_views_share_memory():
    x = torch.zeros(4, 3, 2)
    views = [x.view(-1, 6), x.reshape(24), x.unsqueeze(0), x.unsqueeze(1).squeeze(), x[:, 0]]
    views += [x.transpose(0, 1), x.permute(2, 0, 1), x.unbind(0)[0], x.split(2)[0], x[0].t()]
    x[0, 0, 0] = 2
    assert all(view.sum() == 2 for view in views)
    assert x.permute(2, 0, 1).shape == (2, 4, 3) and not x.transpose(0, 1).is_contiguous()
    assert x.transpose(0, 1).contiguous().is_contiguous()
    assert x.clone().transpose_(0, 2).shape == (2, 3, 4) and x[0].clone().t_().shape == (2, 3)
    assert torch.tensor([[1], [2]]).expand(-1, 3).tolist() == [[1, 1, 1], [2, 2, 2]]
    assert torch.arange(6).resize_(2, 2).tolist() == [[0, 1], [2, 3]]
    with pytest.raises(RuntimeError):
        x.t()
    with pytest.raises(RuntimeError):
        x.transpose(0, 1).view(-1)


def test_indexing():
    x = torch.arange(12, dtype=torch.float32).reshape(3, 4)
    assert x[-1].tolist() == [8, 9, 10, 11] and x[1:2].shape == (1, 4)
    assert x[:, 1].tolist() == [1, 5, 9] and x[[0, 2], [1, 3]].tolist() == [1, 11]
    assert x[x > 9].tolist() == [10, 11] and x[torch.tensor([2, 0])][0, 0] == 8
    x[1, 2] = 900
    assert x[1].tolist() == [4, 5, 900, 7]
    x[1:2, :] = 100
    assert x[1].tolist() == [100] * 4 and (x == 100).dtype is torch.bool


def test_joining_and_selecting():
    t = torch.Tensor([[1, 2], [3, 4]])
    assert torch.cat((t, t), dim=1).shape == (2, 4) and torch.stack([t, t], 1).shape == (2, 2, 2)
    five = torch.Tensor([1, 2, 3, 4, 5])
    for parts in (five.split(2), five.chunk(3)):
        assert [part.tolist() for part in parts] == [[1, 2], [3, 4], [5]]
    assert torch.gather(t, 1, torch.LongTensor([[0, 0], [1, 0]])).tolist() == [[1, 1], [4, 3]]
    picked = t.index_select(0, torch.LongTensor([1]))
    assert picked.zero_().shape == (1, 2) and t.sum() == 10
    assert t.masked_select(torch.tensor([False, True])).tolist() == [2, 4]
    assert torch.take(t, torch.tensor([0, 3])).tolist() == [1, 4]
    assert torch.nonzero(torch.eye(2)).tolist() == [[0, 0], [1, 1]]
    assert torch.where(t > 2, t, -t).tolist() == [[-1, -2], [3, 4]]
    target = torch.zeros(3, 2).index_copy_(0, torch.tensor([2, 0]), t)
    assert target.index_fill_(0, torch.tensor([1]), -1).tolist() == [[3, 4], [-1, -1], [1, 2]]
    assert t.clone().apply_(lambda v: v * v).tolist() == [[1, 4], [9, 16]]
    assert t.clone().map_(t[0], lambda u, v: u - v).tolist() == [[0, 0], [2, 2]]


def test_reductions():
    a = torch.tensor([[3.0, 1, 2, 6], [4, 4, 0, 8]])
    close(torch.mean(a, 1, True), [[3], [4]])
    close(torch.stack([a.sum(1), a.prod(1), a.var(1)]), [[12, 16], [36, 0], [14 / 3, 32 / 3]])
    close(torch.std(a, 1, unbiased=False), [3.5**0.5, 8**0.5])
    close(torch.stack([a[0].cumsum(0), a[0].cumprod(0)]), [[3, 4, 6, 12], [3, 3, 6, 36]])
    close(torch.stack([torch.dist(a[0], a[1]), torch.norm(a, 1)]), [18**0.5, 28])
    assert (torch.argmax(a), torch.argmin(a), a.max(), a.min(), a.median()) == (7, 6, 8, 0, 3)
    values, indices = torch.median(a[:1], 1)
    assert (values.tolist(), indices.tolist(), indices.dtype) == ([2], [2], torch.int64)
    assert [part.tolist() for part in torch.max(a, 0)] == [[4, 4, 2, 8], [1, 1, 0, 1]]
    assert torch.min(a[0], a[1]).tolist() == [3, 1, 0, 6]
    assert torch.sort(a[0], descending=True).indices.tolist() == [3, 0, 2, 1]
    assert torch.topk(a[0], 2).values.tolist() == [6, 3] and torch.kthvalue(a[0], 2)[0] == 2
    distinct, inverse = torch.unique(a[1], sorted=False, return_inverse=True)
    assert len(distinct) == 3 and torch.equal(distinct[inverse], a[1])
    counts = [
        getattr(torch, name)(a, 4).sum().item() for name in ["eq", "ne", "ge", "gt", "le", "lt"]
    ]
    assert counts == [2, 6, 4, 2, 6, 4]


def test_products():
    a = torch.tensor([[1.0, 2], [3, 4]])
    assert torch.mm(a, a).tolist() == a.matmul(a).tolist() == [[7, 10], [15, 22]]
    assert torch.dot(a[0], a[1]) == 11
    with pytest.raises(RuntimeError):
        torch.dot(a, a)


def test_numpy_bridge():
    a = torch.ones(5)
    b = a.numpy()
    a.add_(1)
    assert isinstance(b, np.ndarray) and b.tolist() == [2] * 5
    array = np.ones(5)
    shared, copied = torch.from_numpy(array), torch.tensor(array)
    np.add(array, 1, out=array)
    assert repr(shared) == "tensor([2., 2., 2., 2., 2.], dtype=torch.float64)"
    assert copied.tolist() == [1] * 5


def test_sampling():
    assert torch.manual_seed(7) is torch.default_generator and torch.initial_seed() == 7
    state = torch.get_rng_state()
    first = torch.rand(3)
    torch.set_rng_state(state)
    assert state.dtype is torch.uint8 and torch.equal(torch.rand(3), first)
    torch.manual_seed(0)
    close(torch.rand(3), [0.4963, 0.7682, 0.0885])
    torch.manual_seed(0)
    close(torch.randn(3), [1.5410, -0.2934, -2.1788])
    steps = torch.arange(1, 5, dtype=torch.float)
    for args in [(steps, 1), (0.5, steps), (steps, steps), (steps,), (0.0, 1.0, (4,))]:
        assert torch.normal(*args).shape == (4,)
    assert sorted(torch.randperm(10).tolist()) == list(range(10))
    assert set(torch.randint(0, 3, (200,)).tolist()) == {0, 1, 2}
    assert set(torch.bernoulli(torch.empty(99).uniform_(0, 1)).tolist()) == {0, 1}
    assert sorted(torch.multinomial(torch.tensor([0.0, 10, 3, 0]), 2).tolist()) == [1, 2]
    assert abs(torch.empty(20001).cauchy_(median=5, sigma=1).median() - 5) < 0.1


def test_settings():
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    assert torch.get_num_threads() == 1
    torch.set_num_threads(threads)
    assert torch.set_flush_denormal(True)
    flushed = torch.tensor([1e-323], dtype=torch.float64) * 1
    assert torch.set_flush_denormal(False) and flushed.item() == 0
    assert torch.tensor([1e-323], dtype=torch.float64).item() > 0
    torch.set_printoptions(precision=2, threshold=5, edgeitems=2)
    text = repr(torch.arange(10) / 4)
    torch.set_printoptions(profile="default")
    assert text == "tensor([0.00, 0.25,  ..., 2.00, 2.25])"
    assert repr(torch.tensor([1.2, 190])) == "tensor([  1.2000, 190.0000])"


def test_classic_default_steps():
    assert torch.linspace(0, 1).shape == torch.logspace(0, 1).shape == (100,)


def test_classic_byte_masks():
    a = torch.Tensor([[1, 2, 3], [4, 5, 6]])
    assert a.masked_select(torch.Tensor([[1], [0]]).type(torch.ByteTensor)).tolist() == [1, 2, 3]
    assert a.masked_select(torch.ByteTensor([0, 1, 1])).tolist() == [2, 3, 5, 6]
    assert a.masked_fill(torch.ByteTensor([0, 1, 1]), 0).sum() == 5
    with pytest.raises(RuntimeError):
        a.masked_select(torch.ByteTensor([[1, 0], [0, 0], [1, 0]]))


def test_classic_normal_of_integer_ranges():
    drawn = torch.normal(means=torch.arange(1, 11), std=torch.arange(1, 0, -0.1))
    assert drawn.dtype is torch.float32 and abs(drawn[-1] - 10) < 1
    assert torch.normal(mean=0.5, std=torch.arange(1, 6)).shape == (5,)
    assert torch.normal(means=torch.arange(1, 6)).shape == (5,)


def test_classic_old_keyword_names():
    t, first = torch.Tensor([3, 1, 2]), torch.LongTensor([0])
    assert torch.cat(seq=[t, t]).shape == (6,) and torch.stack(sequence=[t, t]).shape == (2, 3)
    assert len(torch.split(t, split_size=2)) == len(torch.chunk(tensor=t, chunks=2)) == 2
    assert len(torch.unbind(tensor=t)) == 3 and torch.take(t, indices=first).item() == 3
    assert torch.where(t > 1, x=t, y=-t).tolist() == [3, -1, 2]
    assert torch.equal(tensor1=t, tensor2=t)
    assert t.clone().index_copy_(0, first, tensor=t[1:2]).tolist() == [1, 1, 2]


def test_classic_none_means_the_default():
    t = torch.Tensor([[3, 1, 2]])
    assert torch.sort(t, dim=None)[0].tolist() == [[1, 2, 3]]
    assert torch.topk(t, 1, dim=None)[0] == 3 and torch.kthvalue(t, 1, dim=None)[0] == 1
    assert torch.squeeze(t, dim=None).shape == (3,) and torch.eye(2, m=None).shape == (2, 2)


def test_classic_old_outputs():
    t, out, where = torch.Tensor([[3, 1, 2]]), torch.Tensor(), torch.LongTensor()
    torch.median(t, 1, values=out, indices=where)
    assert (out.tolist(), where.tolist()) == ([2], [2])
    assert torch.squeeze(t, out=torch.Tensor()).tolist() == [3, 1, 2]
    assert torch.unsqueeze(t, 0, out=torch.Tensor()).shape == (1, 1, 3)
    assert torch.transpose(t, 0, 1, out=torch.Tensor()).tolist() == [[3], [1], [2]]


def test_gradients():
    w = torch.tensor([1.0, 2.0], requires_grad=True)
    y = (w * w).sum()
    assert w.is_leaf and w.grad_fn is None and not y.is_leaf and y.requires_grad
    assert repr(y) == "tensor(5., grad_fn=<SumBackward0>)"
    y.backward()
    assert w.grad.tolist() == [2, 4] and not w.data.requires_grad
    assert w.detach().data_ptr() == w.data_ptr() != w.new_tensor([1, 2]).data_ptr()
    assert torch.ones(1).requires_grad_().requires_grad
    assert torch.autograd.Variable(torch.ones(1), requires_grad=True).requires_grad


def test_lapack_spectra_and_files():
    a = torch.tensor([[4.0, 1], [1, 3]])
    close(torch.inverse(a) @ a, np.eye(2))
    close(torch.svd(a).S, [4.618034, 2.381966])
    close(torch.fft.irfft(torch.fft.rfft(a)), a.tolist())
    file = io.BytesIO()
    torch.save({"a": a, "row": a[1]}, file)
    loaded = torch.load(io.BytesIO(file.getvalue()))
    loaded["row"].zero_()
    assert loaded["a"].tolist() == [[4, 1], [0, 0]]
