"""Tensors as Python objects: protocols, printing, copying, subclasses and the NumPy bridge."""

import copy
import gc
import pickle
import weakref

import numpy as np
import pytest

import rushlight
from tests.oracle import agrees, compared, refuses, table


@table("""
    x = floats(3, 2); len(x), list(x), x[0, 0] in x, 9 in x, list(reversed(x))
    f"{floats():.2f} {ints(9):>4d} {floats(2)}", bool(floats(1)), int(floats(1, 1) * 9)
    [10, 20, 30][torch.tensor(1)], list(range(torch.tensor([3]))), complex(floats())
    x = floats(2); {x: 1}[x], hash(x) == id(x), x == None, x != "a"
    np.asarray(floats(2, 3).T), np.array(ints(9, 3), dtype=float), np.sum(ints(9, 3).numpy()).item()
    floats(3) + np.float32(2), np.float64(2) * floats(3), ints(9, 3) * np.int64(2)
    floats(3) + np.ones(3), np.exp(floats(3))
    torch.tensor([np.ones(2), np.zeros(2)]), torch.tensor([floats(), 2]), torch.tensor(range(3))
    torch.as_tensor(np.arange(4, dtype=np.int16)), torch.asarray([1, 2.5])
    torch.frombuffer(bytearray(range(8)), dtype=torch.int16, offset=2, count=2)
    torch.finfo(torch.half), torch.finfo(torch.bfloat16).eps, torch.iinfo(torch.int16)
    x = floats(2, 3); x.shape.numel(), x.shape[1:], x.size() + (4,), x.stride(), x.type()
    x = ints(9, 4)[1:]; x.untyped_storage().nbytes(), x.storage().tolist(), x.storage_offset()
    floats(4).sum(axis=0, keepdims=True), floats(2, 2).max(1).indices, floats(4).sort()
    torch.FloatTensor([1, 2]), torch.LongTensor(2, 0), isinstance(floats(1), torch.FloatTensor)
    torch.device("cuda", 1), torch.device("cpu") == torch.device("cpu"), str(torch.device("meta"))
""")
def test_agrees(code):
    agrees(code)


@table("""
    floats(3, 4)
    floats(2, 2, 3) * 1e5
    floats(2, 3) * 1e-6
    floats(2000)
    floats(40, 40, dtype=torch.double)
    floats(2, 2, dtype=torch.cfloat)
    floats(3).half()
    floats(3).round()
    ints(1000, 3, 30).int() - 500
    mask(2, 3)
    torch.tensor([nan, inf, -inf, 0.5])
    torch.empty(0, 3), torch.empty(0, dtype=torch.long), torch.empty(2, device="meta")
    leaf(2), leaf(2) * 2, leaf(2, 2).sum(), leaf(3)[1:], leaf(2, 2).T, leaf(2).exp()
    floats(2, 3).max(1)
    torch.linalg.slogdet(leaf(2, 2))
    torch.nn.Parameter(floats(2))
""")
def test_prints_as_pytorch(code):
    agrees(f"repr(({code}))")


@compared
def test_print_options(torch):
    printed = []
    for options in ({"precision": 2}, {"sci_mode": True}, {"threshold": 4}, {"linewidth": 30}):
        torch.set_printoptions(**options)
        printed.append(repr(torch.arange(12.0) / 7))
        torch.set_printoptions(profile="default")
    return printed


@table("""
    floats(2) + floats(3)
    floats(2).sum(1)
    floats(2)[2]
    floats(2)[torch.tensor([0, 5])]
    floats(2)[0, 0]
    torch.zeros(-1)
    torch.zeros(2**62, 4)
    torch.empty(2**58)
    torch.tensor([[1], [2, 3]])
    torch.tensor("a")
    torch.tensor([2**70])
    x = []; x.append(x); torch.tensor(x)
    ints(9, 2) // 0
    ints(9, 2) % torch.tensor([1, 0])
    floats(6).view(4)
    floats(2, 3).T.view(6)
    ints(9, 2).add_(0.5)
    floats(1).expand(3).add_(1)
    bool(floats(2))
    len(floats())
    floats(2).item()
    leaf(2).numpy()
    torch.cat([floats(2, 2), floats(3, 3)])
    floats(4).as_strided((5,), (1,))
""")
def test_bad_input(code):
    refuses(code)


def test_failed_writes_change_nothing():
    x = rushlight.arange(4)
    for write in (
        lambda: x.floor_divide_(rushlight.tensor([1, 1, 2, 0])),
        lambda: x.index_put_((rushlight.tensor([0, 9]),), rushlight.tensor(7)),
        lambda: x.scatter_(0, rushlight.tensor([0, 9]), 7),
    ):
        with pytest.raises((RuntimeError, IndexError)):
            write()
        assert x.tolist() == [0, 1, 2, 3]


@compared
def test_copies(torch):
    base = torch.arange(6.0)
    leaf = torch.ones(2, requires_grad=True)
    leaf.grad, leaf.note = torch.zeros(2), "kept"
    whole, part, twin = copy.deepcopy([base, base[2:], leaf])
    part.zero_()
    copy.copy(base)[0] = 9
    return base, whole, twin, twin.grad, twin.note, pickle.loads(pickle.dumps(base.view(2, 3).T))


def test_weak_references_and_cycles():
    x = rushlight.ones(2)
    x.itself, alive = x, weakref.ref(x)
    del x
    gc.collect()
    assert alive() is None


@compared
def test_subclasses(torch):
    calls = []

    class Logged(torch.Tensor):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            calls.append(func.__name__)
            return super().__torch_function__(func, types, args, kwargs)

    class Foreign:
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            return func is torch.cat, len(args)

    x = torch.ones(3).as_subclass(Logged)
    kinds = [type(y).__name__ for y in (x.exp(), torch.sum(x), x[1:], torch.stack([x, x]))]
    return kinds, calls, torch.cat([Foreign()], 0), torch.add(torch.ones(1), Foreign())


@compared
def test_default_device_and_dtype(torch):
    with torch.device("meta"):
        inside = torch.ones(2), torch.tensor([1.0]), torch.ones(2, device="cpu")
    torch.set_default_dtype(torch.float64)
    wide = torch.ones(1), torch.tensor([1j]), torch.arange(2) / 2
    torch.set_default_dtype(torch.float32)
    return inside, wide, torch.ones(1)


def test_either_side_of_the_bridge_may_outlive_the_other():
    array = np.arange(100_000.0)
    tensor = rushlight.from_numpy(array[::-2])
    tensor[0] = -1
    assert array[-1] == -1
    del array
    back = (tensor * 1).numpy()
    del tensor
    gc.collect()
    rushlight.zeros(50_000, dtype=rushlight.float64)
    assert back[:3].tolist() == [-1, 99_997, 99_995]


@pytest.mark.parametrize(
    "array",
    [
        np.arange(6, dtype=">f4").reshape(2, 3),
        np.asfortranarray(np.arange(6).reshape(2, 3))[::-1],
        np.zeros(3, dtype=[("a", "u1"), ("b", "f8")])["b"] + 0,
        np.array([(1, 2.5), (2, 3.5)], dtype=[("a", "u1"), ("b", "f8")])["b"],
        np.frombuffer(b"\0" + np.arange(3.0).tobytes(), offset=1),
        np.broadcast_to(np.arange(2, dtype=np.uint16), (3, 2)),
    ],
)
def test_awkward_arrays(array):
    assert (rushlight.tensor(array) + 1).tolist() == (array + 1).tolist()


def test_assert_close():
    close, x = rushlight.testing.assert_close, rushlight.ones(3)
    close({"a": [x]}, {"a": [x + 1e-7]})
    for other in (x + 1e-3, x.double(), x[:2]):
        with pytest.raises(AssertionError):
            close(x, other)


def test_out_of_scope_names_say_so():
    for owner, name in ((rushlight, "nested"), (rushlight.ones(1), "to_padded_tensor")):
        with pytest.raises(AttributeError, match=r"out of scope in rushlight \(.*\); \w+"):
            getattr(owner, name)
