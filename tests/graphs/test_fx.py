import copy
import math
import operator
import pickle
import threading

import pytest
import torch

import rushlight
from rushlight import fx, nn
from tests.graphs.cases import assert_same

SOURCE = """
class Model(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(4, 4), nn.ReLU(inplace=True))
        self.scale = nn.Parameter(torch.ones(4))
        self.register_buffer("shift", torch.ones(4))

    def forward(self, x, power=2):
        a, b = self.body(x).chunk(2, dim=-1)
        y = torch.cat([a, -b], 1) * self.scale + self.shift
        y = nn.functional.gelu(y) / math.sqrt(x.shape[1])
        return {"y": (2 - y[:, 1:].sum(0)) ** power, "n": y.view(x.size(0), -1).to(torch.float64)}
"""


def model_in(library):
    library.manual_seed(0)
    exec(SOURCE, names := {"torch": library, "nn": library.nn, "math": math, "__name__": "models"})
    return names["Model"]()


def test_the_graph_is_pytorchs():
    ours, theirs = (each.fx.symbolic_trace(model_in(each)) for each in (rushlight, torch))
    rows = [
        [(n.op, n.name, str(n.args), str(n.kwargs)) for n in each.graph.nodes]
        for each in (ours, theirs)
    ]
    assert rows[0] == rows[1]
    assert list(ours.state_dict()) == list(theirs.state_dict()) and type(ours).__name__ == "Model"
    expected = list(theirs(torch.ones(3, 4)).values())
    again = pickle.loads(pickle.dumps(ours)), copy.deepcopy(ours), fx.symbolic_trace(ours)
    for run in (ours, fx.Interpreter(ours).run, fx.Transformer(ours).transform(), *again):
        assert_same(list(run(rushlight.ones(3, 4)).values()), expected)


def test_editing():
    traced = fx.symbolic_trace(lambda x, y: (x + y).relu())
    add, relu = list(traced.graph.nodes)[2:4]
    add.target = operator.mul
    with traced.graph.inserting_before(relu):
        negated = traced.graph.call_function(rushlight.neg, (add,))
        (fx.Proxy(add) * 3).exp()
    with pytest.raises(RuntimeError, match="still used"):
        traced.graph.erase_node(relu)
    relu.replace_all_uses_with(negated)
    assert traced.graph.eliminate_dead_code() and len(traced.graph.nodes) == 5
    traced.graph.lint()
    traced.recompile()
    assert traced(rushlight.tensor(2.0), 3) == -6 and "torch.neg(add)" in traced.code
    add.prepend(negated)
    with pytest.raises(RuntimeError, match="before it is defined"):
        traced.graph.lint()


def test_leaves_hooks_and_other_threads():
    model, seen = nn.Sequential(nn.Sequential(nn.Linear(2, 2))), []
    model[0][0].register_forward_hook(lambda module, args, output: seen.append(type(output)))

    class Deep(fx.Tracer):
        def is_leaf_module(self, m, name):
            (other := threading.Thread(target=model, args=[rushlight.ones(2)])).start()
            other.join()
            return False

    targets = [node.target for node in Deep().trace(model).nodes]
    assert targets[1:4] == ["0.0.weight", "0.0.bias", nn.functional.linear]
    assert (
        seen == [rushlight.Tensor, rushlight.Tensor, fx.Proxy]
        and type(model[0][0]._parameters) is dict
    )


def test_control_flow():
    def choose(x, flag):
        return x if flag else -x

    with pytest.raises(fx.proxy.TraceError, match="control flow"):
        fx.symbolic_trace(choose)
    traced = fx.symbolic_trace(choose, {"flag": False})
    assert traced(1, False) == -1
    with pytest.raises(AssertionError, match="flag"):
        traced(1, True)


@pytest.mark.parametrize(
    "name", ["a b", "x);raise SystemExit#", "'\"\n", "class", "0", "torch", "self", "ﬁ"]
)
def test_names_stay_text(name):
    graph, root = fx.Graph(), nn.Module()
    root.add_module(name, nn.ReLU())
    called = graph.call_module(name, (graph.placeholder(name),))
    graph.output(graph.call_function(dict, (), {name: (called, name)}, name=name))
    assert fx.GraphModule(root, graph)(rushlight.tensor(-1)) == {name: (0, name)}
