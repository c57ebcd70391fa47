"""Moving between devices, torch.cuda, and what goes wrong."""

import copy
import gc
import io
import pickle
import threading

import pytest

import rushlight as torch
from rushlight import cuda
from rushlight.cuda import _compiling
from rushlight.utils.checkpoint import checkpoint
from tests.oracle import table
from tests.processes import printed_by


@pytest.fixture
def real_gpu(simulator):
    if simulator:
        pytest.skip("needs a GPU")


def test_what_the_tutorials_teach():
    device, x = torch.device("cuda"), torch.rand(5, 3)
    z = x.to(device) + torch.ones_like(x, device=device)
    assert z.is_cuda and str(z.device) == "cuda:0" and z.type() == "torch.cuda.FloatTensor"
    assert z.to("cpu", torch.double).equal((x + 1).double()) and z.get_device() == 0
    assert isinstance(z, cuda.FloatTensor) and not isinstance(z, torch.FloatTensor)
    assert repr(torch.tensor([0.5], device=0)) == "tensor([0.5000], device='cuda:0')"
    assert z.cuda() is z and x.type(cuda.HalfTensor).is_cuda
    for name in ["Float", "Double", "Half", "Byte", "Char", "Short", "Int", "Long"]:
        assert getattr(cuda, name + "Tensor")([1, 2]).sum().item() == 3
    with torch.device("cuda"):
        assert torch.eye(2).is_cuda and torch.tensor([1]).is_cuda and torch.randperm(2).is_cuda
    try:
        torch.set_default_tensor_type("torch.cuda.DoubleTensor")
        assert torch.zeros(1).type() == torch.Tensor(1).type() == "torch.cuda.DoubleTensor"
    finally:
        torch.set_default_tensor_type("torch.FloatTensor")
    assert torch.zeros(1).type() == "torch.FloatTensor"


@pytest.mark.parametrize("view", ["x", "x.T", "x[::-1, 1:]", "x[:1].expand(4, -1)", "x.conj()"])
def test_copies_in_any_layout(view):
    x = torch.randn(4, 6, dtype=torch.cfloat)
    on_host, on_gpu = eval(view, {"x": x}), eval(view, {"x": x.cuda()})
    assert on_host.cuda().equal(on_gpu) and on_gpu.cpu().equal(on_host)
    assert on_gpu.tolist() == on_host.tolist()
    for source, device in ((on_host, "cuda"), (on_gpu, "cpu")):
        target = torch.zeros(2, *source.shape, 2, dtype=torch.cdouble, device=device)[..., 0]
        assert target.copy_(source)[1].cpu().equal(on_host.cdouble())


def test_the_cpu_supplies_numbers_and_indices():
    x, index = torch.arange(4.0, device="cuda"), torch.tensor([3, 0])
    assert (x * torch.tensor(2))[index].tolist() == [6, 0] == (2 * x)[[3, 0]].tolist()
    x[index] = torch.tensor(7.0)
    x[torch.tensor([False, True, False, False])] = x[0]
    assert x[torch.tensor([True] * 4)].tolist() == [7, 7, 2, 7]


@pytest.mark.parametrize(
    "code",
    [
        "x + y",
        "y.add_(x[0])",
        "x @ y",
        "torch.cat([x, y])",
        "y[x.long()]",
        "x.gather(0, y.long())",
        "torch.add(x, x, out=y)",
        "x.index_put_((x.long(),), y)",
    ],
)
def test_mixed_devices_are_named(code):
    with pytest.raises(RuntimeError, match=r"cpu.*cuda:0|cuda:0.*cpu"):
        eval(code, {"x": torch.ones(2, device="cuda"), "y": torch.ones(2), "torch": torch})


def test_a_bad_index_raises_at_the_next_synchronisation():
    x = torch.ones(3, device="cuda")
    x.index_add_(0, torch.tensor([1, 7], device="cuda"), x[:2].clone())
    with pytest.raises(IndexError, match=r"index_add.*index 7 .* size 3"):
        cuda.synchronize()
    assert x.tolist() == [1, 1, 1]
    with pytest.raises(RuntimeError, match=r"floor_divide.*ZeroDivision"):
        (x.long() // (x.long() - 1)).tolist()


@pytest.mark.parametrize("deterministic", [False, True])
@table("""
    x[good, bad] = 5
    x.index_put_((bad,), x[0] + 1, accumulate=True)
    x.scatter_(1, bad.expand(3, -1), 5)
    x.scatter_reduce_(0, bad[:, None], x * 2, "mean", include_self=False)
    x.index_fill_(1, bad, 5)
    x.index_copy_(0, bad, x * 2)
    x.put_(bad * 9, x[0] * 2)
""")
def test_a_bad_index_writes_nothing(code, deterministic):
    x = torch.ones(3, 3, device="cuda")
    good, bad = torch.tensor([[0, 1, 2], [0, 7, 2]], device="cuda")
    torch.use_deterministic_algorithms(deterministic)
    try:
        with pytest.raises(IndexError, match="out of bounds"):
            exec(code, {"x": x, "good": good, "bad": bad})
            cuda.synchronize()
    finally:
        torch.use_deterministic_algorithms(False)
    assert x.tolist() == [[1] * 3] * 3


def test_sizes_that_the_libraries_cannot_take():
    wide = torch.ones(1, 1, device="cuda").expand(1, 2**31)
    with pytest.raises(RuntimeError, match=r"2\*\*31 - 1 terms.*2,147,483,648"):
        wide @ wide.T


def test_sums_of_16_bit_products_can_be_kept_wide(monkeypatch):
    switch = "allow_fp16_reduced_precision_reduction"
    monkeypatch.setattr(torch.backends.cuda.matmul, switch, False)
    row = torch.ones(1, 8192, dtype=torch.half, device="cuda")
    assert (row @ row.T).item() == 8192


def test_a_cache_folder_needs_no_home(tmp_path, monkeypatch):
    monkeypatch.setenv("RUSHLIGHT_CACHE", str(tmp_path))
    monkeypatch.setattr("pathlib.Path.home", None)
    assert _compiling._cache_folder() == tmp_path


def test_out_of_memory():
    with pytest.raises(cuda.OutOfMemoryError, match=r"4,398,046,511,104 bytes on cuda:0"):
        torch.empty(2**40, device="cuda")
    assert torch.ones(2, device="cuda").sum() == 2


def test_training_neither_waits_nor_grows(simulator):
    x, y = torch.randn(32, 8, device="cuda"), torch.randint(3, (32, 1), device="cuda")
    w = torch.zeros(8, 3, device="cuda", requires_grad=True)
    losses, held = torch.zeros(5, device="cuda"), set()
    waits = simulator and simulator.counts["synchronized"]
    gc.collect()
    for step in range(5):
        loss = -(x @ w).log_softmax(1).gather(1, y).mean()
        loss.backward()
        with torch.no_grad():
            w -= 0.5 * w.grad
        losses[step], w.grad = loss.detach(), None
        held.add(cuda.memory_allocated())
    assert waits == (simulator and simulator.counts["synchronized"])
    assert len(held) == 1 and losses[-1] < losses[0]


def test_memory_statistics():
    gc.collect()
    cuda.reset_peak_memory_stats()
    before, x = cuda.memory_allocated(), torch.ones(1000, device="cuda")
    total = sum(x.resize_(3000)[:1000].tolist())
    assert total == 1000
    assert cuda.memory_allocated() == before + 12_000
    del x
    cuda.empty_cache()
    assert cuda.memory_allocated() == before and cuda.max_memory_allocated() >= before + 16_000
    assert cuda.memory_reserved() <= cuda.max_memory_reserved() <= cuda.mem_get_info()[1]
    assert cuda.get_device_properties(0).total_memory > 0 and cuda.get_device_name()


def test_a_second_gpu():
    with pytest.raises(RuntimeError, match="no 'cuda:9'"):
        torch.ones(1, device="cuda:9")
    if cuda.device_count() < 2:
        return
    with cuda.device(1):
        there = torch.ones(3, device="cuda")
    here = torch.ones(3, device="cuda")
    assert (there + 1).device.index == 1 and cuda.current_device() == here.device.index == 0
    assert (there.to(0) + here).tolist() == [2] * 3
    with pytest.raises(RuntimeError, match="cuda:1"):
        here + there.sum()


def test_threads():
    totals = {}

    def work(number):
        x = torch.full((1000,), number, device="cuda")
        totals[number] = sum((x + 1).sum() for _ in range(50)).item()

    threads = [threading.Thread(target=work, args=(number,)) for number in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert totals == {number: 50_000 * (number + 1) for number in range(4)}


def test_generators():
    def draw(generator=None):
        return torch.rand(3, device="cuda", generator=generator).tolist()

    cuda.manual_seed(5)
    state, first = cuda.get_rng_state(), draw()
    assert first == draw(torch.Generator("cuda").manual_seed(5)) != draw()
    cuda.set_rng_state(state)
    with torch.random.fork_rng():
        assert draw() == first
    assert draw() == first and cuda.initial_seed() == 5
    with pytest.raises(RuntimeError, match="generator"):
        draw(torch.Generator())
    x = torch.ones(9, device="cuda", requires_grad=True)
    y = checkpoint(lambda a: a * torch.rand_like(a), x, use_reentrant=False)
    assert torch.autograd.grad(y.sum(), x)[0].equal(y)


def test_files_and_copies():
    x = torch.arange(6, device="cuda")
    torch.save([x, x[2:]], file := io.BytesIO())
    for place, device in ((None, "cuda"), ("cpu", "cpu")):
        whole, part = torch.load(io.BytesIO(file.getvalue()), place)
        part.zero_()
        assert whole.device.type == device and whole.tolist() == [0, 1, 0, 0, 0, 0]
    for twin in (copy.deepcopy(x), pickle.loads(pickle.dumps(x))):
        assert twin.is_cuda and twin.equal(x) and twin.data_ptr() != x.data_ptr()
    with pytest.raises(TypeError, match="cuda:0"):
        x.numpy()


def test_sharing():
    x = torch.zeros(2, 3, device="cuda")
    torch.from_dlpack(x.T)[2] = 1
    described = x.T.__cuda_array_interface__
    assert x.sum() == 2 and (described["strides"], described["typestr"]) == ((4, 12), "<f4")
    assert not hasattr(x.cpu(), "__cuda_array_interface__")


def test_sharing_with_cupy_and_pytorch(real_gpu):
    cupy, pytorch = pytest.importorskip("cupy"), pytest.importorskip("torch")
    x = torch.zeros(4, device="cuda")
    cupy.asarray(x)[0] = 1
    cupy.from_dlpack(x)[1] = 2
    pytorch.from_dlpack(x)[2] = 3
    assert x.tolist() == [1, 2, 3, 0]
    assert torch.as_tensor(cupy.arange(3)).tolist() == [0, 1, 2]
    assert torch.from_dlpack(pytorch.ones(2, device="cuda")).is_cuda


def test_gradcheck():
    x = torch.rand(3, dtype=torch.double, device="cuda", requires_grad=True)
    assert torch.autograd.gradcheck(torch.sin, x, fast_mode=True, check_batched_grad=True)


def test_denormals_are_kept():
    assert (torch.tensor([1e-40], device="cuda") * 2).item() == pytest.approx(2e-40, 1e-3, 0)


def test_a_kernel_compiles_once(tmp_path, monkeypatch):
    monkeypatch.setenv("RUSHLIGHT_CACHE", str(tmp_path))
    kernel = _compiling.Kernel("operands.cuh", "thread_number()", "int")
    binary, (stored,) = _compiling._binary(kernel), tmp_path.iterdir()
    stamp = stored.stat().st_ino
    assert _compiling._binary(kernel) == binary and stored.stat().st_ino == stamp
    stored.write_bytes(stored.read_bytes()[:-9])
    assert len(_compiling._binary(kernel)) == len(binary)


def test_without_a_gpu():
    code = """
import sys, rushlight as torch
print(torch.cuda.is_available(), torch.cuda.device_count(), "cupy" in sys.modules)
torch.cuda.manual_seed_all(0), torch.cuda.empty_cache()
try:
    torch.ones(1).cuda()
except RuntimeError as error:
    print(error)
"""
    facts, reason = printed_by(code, env={"CUDA_VISIBLE_DEVICES": ""}).splitlines()
    assert facts == "False 0 False" and "CUDA needs" in reason
