"""Memory that is shared with other libraries, through DLPack and NumPy."""

import numpy as np
import pytest
import torch

import rushlight


class Producer:
    """Speaks DLPack and nothing else. With `must_copy`, it cannot share its memory."""

    def __init__(self, must_copy=False):
        self.array, self.must_copy = np.arange(3.0), must_copy

    def __dlpack_device__(self):
        return 1, 0

    def __dlpack__(self, *, copy=None, **options):
        if self.must_copy and copy is False:
            raise BufferError("this needs a copy")
        return (self.array.copy() if self.must_copy else self.array).__dlpack__()


@pytest.mark.parametrize("other", [np, torch], ids=["numpy", "torch"])
def test_dlpack_shares_memory(other):
    ours = rushlight.zeros(2, 3)
    other.from_dlpack(ours.T)[2, 1] = 5
    theirs = other.zeros(3)
    rushlight.from_dlpack(theirs)[1] = 6
    assert (ours[1, 2], theirs[1]) == (5, 6)
    assert other.from_dlpack(ours[:, ::-1]).tolist() == [[0, 0, 0], [5, 0, 0]]
    with pytest.raises(BufferError):
        ours[::-1].__dlpack__(copy=False)


@pytest.mark.parametrize("make", [rushlight.from_dlpack, rushlight.asarray])
def test_a_producer_is_told_not_to_copy(make):
    assert make(Producer(must_copy=True)).tolist() == [0, 1, 2]
    with pytest.raises(BufferError):
        make(Producer(must_copy=True), copy=False)


@pytest.mark.parametrize("name", ["tensor", "as_tensor", "asarray"])
def test_constructors_take_a_producer(name):
    made = getattr(rushlight, name)(producer := Producer()).add_(1)
    assert made.tolist() == [1, 2, 3] and producer.array[0] == (name != "tensor")
    assert rushlight.asarray(Producer().__dlpack__()).tolist() == [0, 1, 2]


def test_read_only_memory_is_shared_only_where_it_can_be_marked():
    (array := np.arange(3.0)).flags.writeable = False
    tensor = rushlight.from_numpy(array)
    marked = rushlight.from_dlpack(tensor, copy=False)
    assert marked.data_ptr() == tensor.data_ptr()
    with pytest.warns(UserWarning, match="read-only"):
        marked.zero_()
    rushlight.from_dlpack(rushlight.to_dlpack(tensor)).zero_()
    assert array.tolist() == [0, 1, 2]


@pytest.mark.parametrize("shape", [(2, 8, 8, 1), (1, 1, 1, 3), (2, 0, 3, 2)])
def test_from_numpy_keeps_the_strides_that_address_nothing(shape):
    images = np.zeros(shape, "f4").transpose(0, 3, 1, 2)
    ours = rushlight.from_numpy(images)
    assert ours.stride() == torch.from_numpy(images).stride() and ours._base is None
