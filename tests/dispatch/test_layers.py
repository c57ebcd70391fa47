"""The stack of layers, and wrappers."""

import threading

import pytest

import rushlight as torch
from rushlight._dispatch.layers import Layer, payload_of, stack
from tests.dispatch.layers import Boxes, Log, Twins, mapped

PROGRAMS = [
    "y = x * w; y[0].mul_(y[1].clone()); y.T[1:].tanh_()",
    "y = x + w; row = y[1]; y.sin_(); y = y + row",
    "y = x.clone(); y[:, 1] = w[0]; y[[1], [0]] += 2; y[0, 2] = 7",
    "y = (x * w).reshape(3, 2); y.diagonal().zero_(); y.t_(); y = y.reshape(-1)",
    "y = (x * w).cumsum_(1).to(torch.float32).relu_() + x.detach() + x.data",
    "y = x.detach() * 0; torch.add(x.detach(), 1, out=y); y = y * w",
    "y = torch.einsum('ij,j->i', x, w).softmax(0) * x.max(1).values",
]


def run(program, x, w):
    names = {"torch": torch, "x": x, "w": w}
    exec(program, names)
    return names["y"]


def with_gradients(program, x, w):
    y = run(program, x, w)
    return y, *torch.autograd.grad((y * y).sum(), (x, w), materialize_grads=True)


def leaves():
    torch.manual_seed(0)
    return [torch.randn(size, dtype=torch.float64, requires_grad=True) for size in [(2, 3), 3]]


@pytest.mark.parametrize("program", PROGRAMS)
def test_a_watcher_changes_nothing(program):
    expected = with_gradients(program, *leaves())
    with Log(), Log(sees_queries=True):
        got = with_gradients(program, *leaves())
    torch.testing.assert_close(got, expected)
    assert (got[0].grad_fn.name(), got[0]._version) == (
        expected[0].grad_fn.name(),
        expected[0]._version,
    )


@pytest.mark.parametrize("is_on_stack", [True, False])
@pytest.mark.parametrize("program", PROGRAMS)
def test_wrappers_have_their_own_graph(program, is_on_stack):
    layer, expected = Boxes(), with_gradients(program, *leaves())
    boxed = [layer.box(leaf).requires_grad_() for leaf in leaves()]
    with layer if is_on_stack else Log():
        got = with_gradients(program, *boxed)
    torch.testing.assert_close(mapped(layer.unbox, got), expected)
    assert got[0]._version == expected[0]._version


@pytest.mark.parametrize("program", PROGRAMS)
def test_payloads_have_a_graph_of_their_own_too(program):
    """Gradients for each sample inside the layer, and the gradient of their sum outside it."""
    (x, w), layer = leaves(), Twins()
    samples = x, x.detach().flip(1).requires_grad_()
    expected = [with_gradients(program, sample, w) for sample in samples]
    with layer:
        y = run(program, layer.pair(*samples).requires_grad_(), w)
    total = sum((side * side).sum() for side in payload_of(y))
    torch.testing.assert_close(torch.autograd.grad(total, w)[0], expected[0][2] + expected[1][2])
    with layer:
        inner = layer.pair(*samples).requires_grad_(), layer.pair(w, w).requires_grad_()
        got = with_gradients(program, *inner)
    for side in (0, 1):
        found = [payload_of(each)[side] if layer.owns(each) else each for each in got]
        torch.testing.assert_close(found, list(expected[side]))


def test_layers_nest():
    (x, w), outer, inner = leaves(), Twins(), Boxes()
    with outer:
        pair = outer.pair(x, -x)
        boxed = inner.box(pair).requires_grad_()
        with inner:
            (slope,) = torch.autograd.grad((boxed * w).sin().sum(), boxed)
    expected = [(x * w).cos() * w] * 2
    torch.testing.assert_close(list(payload_of(payload_of(slope))), expected)


def test_what_a_layer_sees():
    x = torch.ones(2, 2, requires_grad=True)
    with (log := Log()):
        x[0].detach().data.to(torch.float64).tolist()
    assert log.keys == [
        *("Tensor.__getitem__", "select", "_detach", "_data", "Tensor.to", "_convert"),
        "Tensor.tolist",
    ]
    y = x.sigmoid().sum()
    with (log := Log()):
        y.backward()
    assert log.keys.count("_evaluate_node") == 4 and "mul" in log.keys


def test_a_layer_never_sees_inside_a_primitive():
    with (log := Log()):
        torch.eye(7, 5)
    assert log.keys == ["eye"]


def test_a_layer_is_its_threads_own():
    with (log := Log()):
        (thread := threading.Thread(target=torch.ones, args=(2,))).start()
        thread.join()
    assert log.keys == []


def test_an_exception_unwinds_the_stack():
    class Failing(Layer):
        def call(self, op, arguments):
            raise KeyError(op.key)

    with (outer := Log()):
        with (failing := Failing()):
            with pytest.raises(KeyError, match="ones"):
                torch.ones(1)
            assert stack() == [failing, outer]
        with pytest.raises(KeyError), Failing():
            torch.ones(1)
        assert stack() == [outer]
    assert stack() == []


@pytest.mark.parametrize("answer", [3, None, (), (torch.ones(1), 2), torch.ones(5, 5).long()])
def test_a_wrong_answer_does_no_harm(answer):
    class Wrong(Layer):
        def call(self, op, arguments):
            return answer if op.declaration.returns else NotImplemented

    with pytest.raises((TypeError, RuntimeError, IndexError)):
        with Wrong():
            result = torch.ones(3, 3, requires_grad=True).cummax(0)
        result[0].sum().backward()


@pytest.mark.parametrize(
    "use", ["x + 1", "x.item()", "x.numpy()", "x.resize_(4)", "x[0]", "repr(x)"]
)
def test_a_wrapper_has_no_bytes(use):
    class Mute(Layer):
        def call(self, op, arguments):
            return NotImplemented

    x = Mute().wrap(None, torch.ones(1))
    assert (x.shape, x.dtype, x.is_cpu) == ((1,), torch.float32, True)
    with pytest.raises(NotImplementedError, match="Mute"):
        eval(use)


def test_a_front_leaves_out_to_the_operator_it_chooses():
    with (boxes := Boxes()):
        out = torch.norm(torch.tensor([3j, 4]), out=torch.empty(()))
    assert boxes.unbox(out).item() == 5
