"""Where rushlight departs from PyTorch on purpose; docs/differences.md lists these."""

import numpy as np
import pytest

import rushlight as torch


def test_negative_steps_are_views():
    x = torch.arange(6.0, requires_grad=True)
    reversed_part = x[4:0:-2]
    assert reversed_part.tolist() == [4, 2] and reversed_part._base is x
    assert (reversed_part * 2).stride() == (1,)
    (reversed_part * torch.tensor([1, 2])).sum().backward()
    assert x.grad.tolist() == [0, 0, 2, 0, 1, 0]


@pytest.mark.parametrize("name", ["uint16", "uint32", "uint64"])
def test_unsigned_integers_compute(name):
    array = np.array([np.iinfo(name).max, 0, 7], name)
    x = torch.from_numpy(array)
    assert (x + x // 2).tolist() == (array + array // 2).tolist()
    assert x.sort().values.tolist() == sorted(array.tolist()) and x.max().item() == array.max()
    if name == "uint64":
        with pytest.raises(RuntimeError, match="uint64"):
            x + torch.ones(3, dtype=torch.int8)
    else:
        assert (x - torch.ones(3, dtype=torch.int8)).tolist()[1] == -1


def test_overlap_computes_from_the_old_values():
    x = torch.arange(10_000.0).view(100, 100)
    expected = x + x.flip(0)
    assert x.add_(x[::-1]).equal(expected)


def test_comparison_does_not_wrap_the_number():
    assert (torch.tensor([44, 200], dtype=torch.uint8) < 300).all()


def test_long_sums_keep_their_digits():
    x = torch.full((5_000_000, 2), 0.1)
    assert (x.sum(0) / 500_000 - 1).abs().max() < 5e-6


def test_read_only_arrays_are_copied_at_the_first_write():
    array = np.zeros(3)
    array.flags.writeable = False
    x = torch.from_numpy(array)
    with pytest.warns(UserWarning, match="read-only"):
        x += 1
    assert x.tolist() == [1] * 3 and not array.any()


def test_quantile_of_many():
    assert torch.arange(17_000_001, dtype=torch.float64).quantile(0.5) == 8_500_000


def test_a_view_of_shrunken_storage_is_refused():
    x = torch.ones(1000)
    x.untyped_storage().resize_(8)
    with pytest.raises(RuntimeError, match="storage"):
        x.sum()


def test_old_spellings_warn_with_todays():
    with pytest.warns(DeprecationWarning, match="tensors="):
        assert torch.cat(seq=[torch.ones(1)] * 2).tolist() == [1, 1]


def test_removed_functions():
    a, b = torch.tensor([[4.0, 1], [1, 3]]), torch.tensor([[1.0], [2]])
    tall, turn = torch.tensor([[1.0, 0], [0, 1], [0, 0]]), torch.tensor([[0.0, -1], [1, 0]])
    x, signal = torch.linalg.solve(a, b), torch.arange(5.0)
    pairs = torch.view_as_real(torch.fft.fft(signal))
    with pytest.warns(DeprecationWarning, match="use torch"):
        for found, expected in [
            (torch.gesv(b, a)[0], x),
            (torch.potrs(b, a.potrf()), x),
            (torch.potri(torch.potrf(a)), a.inverse()),
            (b.btrisolve(*torch.btrifact(a)), x),
            (torch.gels(torch.tensor([1.0, 2, 3]), tall)[0].abs(), torch.tensor([[1.0], [2], [3]])),
            (torch.symeig(a)[0], torch.linalg.eigvalsh(a)),
            (torch.eig(turn)[0], torch.tensor([[0.0, 1], [0, -1]])),
            (torch.rfft(signal, 1, onesided=False), pairs),
            (torch.fft(torch.ifft(pairs, 1), 1), pairs),
            (torch.irfft(signal.rfft(1), 1, signal_sizes=(5,)), signal),
        ]:
            torch.testing.assert_close(found, expected)


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: torch.ones([1] * 65), RuntimeError, "64"),
        (lambda: torch.ones(1).expand(2**48 + 1).sum(), RuntimeError, "limit"),
        (lambda: torch.ones(1).expand(2**62, 2), RuntimeError, "expand"),
    ],
)
def test_limits(call, error, words):
    with pytest.raises(error, match=words):
        call()
