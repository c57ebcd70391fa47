"""Small inputs on which some tensor library once went wrong.

Where a refusal is also acceptable, the error has to name the problem.
"""

import io
import math
import os
import signal
import time
import warnings

import numpy as np

import rushlight as torch

_OVERLAP = ("overlap", "memory location", "alias")


def _check_refusal(error, words):
    assert not isinstance(error, NotImplementedError), error
    assert any(word in str(error).lower() for word in words), error


def _round_trip(value):
    buffer = io.BytesIO()
    torch.save(value, buffer)
    buffer.seek(0)
    return torch.load(buffer)


def test_inplace_subtract_own_column():
    """Subtracting a tensor's own column in place uses the old values, or is refused."""
    table = torch.tensor([[10.0, 13.0, 19.0], [20.0, 21.0, 27.0]])
    try:
        table.sub_(table[:, :1])
    except RuntimeError as error:
        return _check_refusal(error, _OVERLAP)
    assert table.tolist() == [[0, 3, 9], [0, 1, 7]], table.tolist()


def test_matmul_out_is_an_input():
    """A matrix product written over one of its operands is right, or is refused."""
    left = torch.tensor([[2.0, 3.0], [5.0, 7.0]])
    swap = torch.tensor([[0.0, 1.0], [1.0, 0.0]])
    try:
        torch.matmul(left, swap, out=left)
    except RuntimeError as error:
        return _check_refusal(error, _OVERLAP)
    assert left.tolist() == [[3, 2], [7, 5]], left.tolist()


def test_sort_and_topk_with_nan():
    """NaN ranks above every number in sort and topk, and max propagates it."""
    data = torch.tensor([4.0, math.nan, -3.0, math.inf, 0.5])
    assert torch.sort(data).indices.tolist() == [2, 4, 0, 3, 1]
    assert torch.topk(data, 3).indices.tolist() == [1, 3, 0]
    assert math.isnan(data.max().item())


def test_uint8_compare_with_large_scalar():
    """Comparing bytes with a Python int outside their range does not wrap the int."""
    pixels = torch.tensor([0, 90, 255], dtype=torch.uint8)
    try:
        below = (pixels < 300).tolist()
    except (RuntimeError, OverflowError) as error:
        return _check_refusal(error, ("overflow", "range", "bounds"))
    assert below == [True, True, True], below


def test_floor_divide_mixed_signs():
    """Integer floor division rounds toward minus infinity, as in Python."""
    tops, bottoms = [-7, 7, -7, -9], [3, -3, -3, 3]
    got = torch.floor_divide(torch.tensor(tops), torch.tensor(bottoms)).tolist()
    assert got == [a // b for a, b in zip(tops, bottoms)], got


def test_norm_of_long_float32_vector():
    """The float32 norm of nine million equal values is right to a tenth of a percent."""
    got = torch.linalg.vector_norm(torch.full((9_000_000,), 0.3)).item()
    assert math.isclose(got, 900.0, rel_tol=1e-3), got


def test_half_mean_when_sum_overflows():
    """A float16 mean is finite even though the sum would not fit in float16."""
    got = torch.full((400,), 500.0, dtype=torch.float16).mean()
    assert got.dtype == torch.float16 and got.item() == 500, got


def test_arange_large_integers_exclude_end():
    """Integer arange matches Python's range for values that float64 cannot hold exactly."""
    step = 10**17 + 7
    got = torch.arange(0, 11 * step, step).tolist()
    assert got == list(range(0, 11 * step, step)), got


def test_gradient_of_repeated_index():
    """An element picked several times collects the gradient of every pick."""
    x = torch.tensor([1.0, 1.0, 1.0], requires_grad=True)
    picked = x[torch.tensor([2, 0, 2, 2])]
    picked.backward(torch.tensor([1.0, 10.0, 100.0, 1000.0]))
    assert x.grad.tolist() == [10, 0, 1101], x.grad


def test_gradient_after_writing_into_slice():
    """Overwriting part of an intermediate result cuts the gradient to that part only."""
    x = torch.ones(2, 3, requires_grad=True)
    y = x * 5
    y[:, 1:] = 2
    y.sum().backward()
    assert x.grad.tolist() == [[5, 0, 0], [5, 0, 0]], x.grad


def test_readonly_numpy_array_is_not_written():
    """A read-only NumPy array is never changed through a tensor made from it."""
    frozen = np.array([2.0, 4.0, 6.0])
    frozen.setflags(write=False)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            torch.from_numpy(frozen).mul_(10)
        except (RuntimeError, ValueError) as error:
            _check_refusal(error, ("read-only", "readonly", "writable", "writeable"))
    assert frozen.tolist() == [2, 4, 6], frozen


def test_byte_swapped_numpy_array():
    """An array in the other byte order converts to the same numbers, or is refused."""
    swapped = np.array([1, 258, -40], dtype=np.dtype("i4").newbyteorder())
    try:
        got = torch.from_numpy(swapped).tolist()
    except (ValueError, TypeError) as error:
        return _check_refusal(error, ("byte order", "byteorder", "endian"))
    assert got == [1, 258, -40], got


def test_numpy_array_outlives_set():
    """An array from numpy() keeps its memory after the tensor is pointed at other storage."""
    owner = torch.full((64,), 8.0)
    array = owner.numpy()
    owner.set_(torch.zeros(2))
    fresh = [torch.full((64,), -1.0) for _ in range(50)]
    assert array.tolist() == [8] * 64, (array[:4], len(fresh))


def test_save_load_views_of_one_storage():
    """Saved views of one buffer come back with their offsets and strides, still sharing it."""
    base = torch.arange(12)
    tail, turned = _round_trip([base[7:], base.view(3, 4)[:, 1:3].t()])
    assert tail.tolist() == [7, 8, 9, 10, 11] and turned.tolist() == [[1, 5, 9], [2, 6, 10]]
    tail[2] = -9
    assert turned[0].tolist() == [1, 5, -9], turned


def test_randint_wide_range_is_even():
    """randint over a range near 2**32 does not favour the low values."""
    torch.manual_seed(5)
    draws = torch.randint(0, 3 * 2**30, (20_000,))
    share = (draws < 2**30).sum().item() / 20_000
    assert abs(share - 1 / 3) < 0.02, share


def test_threaded_op_in_forked_child():
    """A forked child can run a multi-threaded op after its parent has run one (POSIX only)."""
    before = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        data = torch.ones(1 << 20)
        assert (data * 3).sum().item() == 3 << 20
        child = os.fork()
        if child == 0:
            code = 1
            try:
                code = int((data * 3).sum().item() != 3 << 20)
            finally:
                os._exit(code)
        for _ in range(100):
            done, status = os.waitpid(child, os.WNOHANG)
            if done:
                assert status == 0, status
                return
            time.sleep(0.05)
        os.kill(child, signal.SIGKILL)
        os.waitpid(child, 0)
        raise AssertionError("the child was still running after five seconds")
    finally:
        torch.set_num_threads(before)
