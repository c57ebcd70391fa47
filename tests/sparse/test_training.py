"""Sparse gradients of lookups, and what takes them."""

import pytest

import rushlight
from tests.oracle import table
from tests.sparse.cases import agrees, agrees_with_dense

TRAIN = """
def train(kind, **options):
    table = torch.nn.Embedding(20, 3, sparse=True, padding_idx=2).double()
    optimizer = getattr(torch.optim, kind)(table.parameters(), lr=0.1, **options)
    for step in range(4):
        optimizer.zero_grad(set_to_none=step < 2)
        for _ in range(2):
            (table(ints(20, 2, 4)) - 1).square().sum().backward()
        optimizer.step()
    state = optimizer.state_dict()["state"].get(0, {})
    return [table.weight.detach(), table.weight.grad, *[state[name] for name in sorted(state)]]
"""


@table("""
    train("SGD"), train("SGD", momentum=0.9, dampening=0.5), train("SGD", momentum=0.5, nesterov=True, maximize=True)
    train("Adagrad"), train("Adagrad", lr_decay=0.1, initial_accumulator_value=1, maximize=True)
    train("SparseAdam"), train("SparseAdam", betas=(0.5, 0.8), eps=0.1, maximize=True)
    torch.nn.functional.embedding(ints(9, 2, 3).int(), leaf(9, 4), -1, sparse=True)
    torch.nn.functional.embedding(ints(9, 0), leaf(9, 4), sparse=True)
    w = leaf(9, 4); torch.nn.functional.embedding(ints(9, 5), w, sparse=True) + w.sum()
    w = leaf(9, 4); torch.nn.functional.embedding(ints(9, 5), w * 2, sparse=True)
    torch.nn.functional.embedding_bag(ints(9, 2, 3), leaf(9, 4), sparse=True, padding_idx=1)
    torch.nn.functional.embedding_bag(ints(9, 6), leaf(9, 4), torch.tensor([0, 2, 2]), mode="sum", sparse=True, per_sample_weights=leaf(6))
    leaf(3, 4).gather(1, ints(4, 2, 5), sparse_grad=True), leaf().gather(0, ints(1, 3), sparse_grad=True)
    w = leaf(5, 2); w.gather(0, ints(5, 2, 2), sparse_grad=True).sum().backward(); w.sum().backward(); w.grad
""")
def test_agrees(code):
    agrees(TRAIN + code)


@table("""
    torch.nn.functional.embedding(ints(4, 5), leaf(9, 4)[2:6], sparse=torch.__name__ != "torch")
    torch.nn.functional.embedding(ints(4, 9), leaf(4, 2), scale_grad_by_freq=True, sparse=torch.__name__ != "torch")
    torch.nn.functional.embedding(ints(4, 5), leaf(4, 4).sigmoid().t(), sparse=torch.__name__ != "torch")
""")
def test_agrees_with_dense(code):
    agrees_with_dense(code)


def with_gradient(sparse=True):
    table = rushlight.nn.Embedding(5, 2, sparse=sparse)
    table(rushlight.tensor([1, 3, 1])).sum().backward()
    return table


@pytest.mark.parametrize(
    "kind, sparse, options, words",
    [
        ("Adam", True, {}, "use SparseAdam"),
        ("SparseAdam", False, {}, "use Adam"),
        ("SGD", True, {"weight_decay": 0.1}, "weight_decay"),
        ("Adagrad", True, {"weight_decay": 0.1}, "weight_decay"),
    ],
)
def test_refuses(kind, sparse, options, words):
    optimizer = getattr(rushlight.optim, kind)(with_gradient(sparse).parameters(), **options)
    with pytest.raises(RuntimeError, match=words):
        optimizer.step()


def test_clipping_and_scaling():
    table = with_gradient()
    assert rushlight.nn.utils.clip_grad_norm_(table.parameters(), 1) == pytest.approx(10**0.5)
    scaler = rushlight.amp.GradScaler("cpu", init_scale=4.0)
    scaler.scale(rushlight.ones(()))
    scaler.unscale_(rushlight.optim.SGD(table.parameters()))
    assert table.weight.grad.is_sparse and table.weight.grad.norm() == pytest.approx(0.25)


def test_a_worker_sends_sparse_samples():
    rows = rushlight.eye(4).to_sparse().unbind()
    first, _ = rushlight.utils.data.DataLoader(
        rows, batch_size=2, num_workers=1, collate_fn=rushlight.stack
    )
    assert first.is_sparse and first.to_dense().equal(rushlight.eye(4)[:2])
