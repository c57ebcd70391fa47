"""Making, converting, printing and storing sparse tensors."""

import copy
import io
import pickle

import pytest
import torch

import rushlight
from tests.oracle import assert_same, table
from tests.sparse.cases import SparseInputs, agrees, agrees_with_dense, evaluate, opened


@table("""
    torch.sparse_coo_tensor([[0, 2, 0], [1, 0, 1]], [1.0, 2, 3]), torch.sparse_coo_tensor([[1]], 5, (3,))
    torch.sparse_coo_tensor((2, 3), dtype=torch.int8), torch.sparse_coo_tensor(size=(2, 0))
    torch.sparse_coo_tensor(torch.empty(0, 2), [1.0, 2.0], ()), torch.sparse_coo_tensor([[], []], [], (2, 2))
    torch.sparse_coo_tensor(ints(3, 2, 9), leaf(9, 2), (3, 4, 2))
    torch.sparse_coo_tensor(ints(3, 2, 9), leaf(9), (3, 4)).coalesce().values()
    torch.sparse_csr_tensor([0, 2, 3], [0, 3, 1], [1.0, 2, 3]), torch.sparse_csc_tensor([0, 2, 3], [0, 3, 1], [1, 2, 3], (5, 2))
    torch.sparse_csr_tensor(torch.tensor([0, 2, 3]).int(), torch.tensor([0, 3, 1]).int(), leaf(3), (2, 4))
    torch.sparse_bsr_tensor([0, 1, 2], [1, 0], floats(2, 2, 3)), torch.sparse_bsc_tensor([0, 1, 2], [1, 0], floats(2, 2, 3))
    torch.sparse_compressed_tensor([[0, 1], [0, 1]], [[1], [0]], floats(2, 1, 3), layout=torch.sparse_csc)
    torch.sparse.FloatTensor(ints(3, 2, 4), floats(4), torch.Size([3, 3])), torch.sparse.LongTensor(2, 3)
    torch.sparse.spdiags(floats(3, 4), torch.tensor([0, -2, 1]), (5, 4))
    torch.zeros(2, 3, layout=torch.sparse_coo), torch.zeros((2, 3), layout=torch.sparse_csr), coo(2, 2).new_zeros(3)
    torch.zeros_like(coo(3, 2, dense=1)).dense_dim(), torch.zeros_like(csr(3, 2)), torch.zeros_like(coo(2), layout=torch.strided)
    x = loose(4, 5, 2, dense=1); y = x.coalesce(); x.is_coalesced(), y.is_coalesced(), y.indices(), y.values(), x._nnz()
    x = loose(300, 400).coalesce(); x.indices(), x.values(), loose(4, 4, dtype=torch.bool).coalesce().values()
    x = coo(3, 4, 2, dense=1); x.sparse_dim(), x.dense_dim(), x.is_sparse, x.is_sparse_csr, x.layout, x.type(), x.numel()
    x = csr(2, 3, 4); x.sparse_dim(), x.is_sparse, x.is_sparse_csr, x.crow_indices(), x.col_indices(), x.values()
    x = csc(3, 4, 2, dense=1); x.ccol_indices(), x.row_indices(), x.values(), x._nnz()
    x = bsr(4, 6); y = x.to_sparse_bsc((2, 2)); x.crow_indices(), x.col_indices(), x.values(), y.row_indices(), y.values()
    x = loose(4, 6); x.to_sparse_csr().values(), x.to_sparse_csc().row_indices(), x.to_sparse_bsr((2, 3))
    csr(4, 6).to_sparse_csc(), csc(4, 6).to_sparse().coalesce().indices(), bsr(4, 6).to_sparse(), csr(2, 3, 4).to_sparse()
    x = floats(3, 4, 2).relu().to_sparse(2); x.indices(), x.values(), torch.tensor(2.0).to_sparse(), torch.tensor(0).to_sparse()._nnz()
    torch.tensor([0, nan, -0.0]).to_sparse().indices(), floats(4, 3).relu().t().to_sparse().values()
    leaf(3, 4).relu().to_sparse(), leaf(3, 4).to_sparse_csr()
    loose(3, 4, grad=True).coalesce().values(), csr(3, 4, grad=True).values()
    coo(3, 4, grad=True).to_sparse_csr(), csr(3, 4, grad=True).to_sparse()
    coo(3, 4, grad=True).to_dense(masked_grad=False), loose(3, 4, grad=True).to_dense()
    leaf(3, 4).sparse_mask(coo(3, 4)), floats(3, 4).sparse_mask(csr(3, 4)), coo(3, 4).sparse_mask(coo(3, 4))
    coo(3, 4, grad=True).float(), csr(3, 4).long(), coo(3, 4).to(torch.cfloat), loose(3, 4).clone()._indices()
    x = coo(3, 4); x.copy_(loose(3, 4)), csr(2, 2).zero_(), coo(2, 3).zero_()._nnz()
    v = floats(2); x = torch.sparse_coo_tensor([[0, 2]], v); x.div_(2); x._values().add_(1); x.mul_(3); v, x
    torch.zeros(4, 2, out=coo(2)), floats(2).to_sparse(layout=torch.strided)
    coo(2, 3).sparse_resize_((4, 3), 2, 0), coo(2, 3).sparse_resize_and_clear_((5, 1), 1, 1).dense_dim()
    torch.sparse_coo_tensor([[0, 0]], [1.0, 2], (1,)).item(), isinstance(coo(2).float(), torch.FloatTensor)
    i = ints(3, 1, 1); x = torch.sparse_coo_tensor(i, [1.0], (4,)); y = x * 2, x.sin(), torch.sparse.softmax(x, 0); i += 1; x, y
    m = torch.nn.Module(); m.register_buffer("a", coo(3, 3)); m.load_state_dict({"a": loose(3, 3)}); m.float().state_dict()["a"]
    x = torch.inference_mode()(lambda x: (x * 2).to_sparse_csr())(coo(3, 3)); x @ floats(3).double(), x.is_inference()
    x = torch.nn.Parameter(coo(3, 3)); x.is_sparse, x.data, repr(x)
    repr(coo(3, 4)), repr(loose(2, 3, 2, dense=1).float()), repr(torch.sparse_coo_tensor((2, 3))), repr(coo(40, 90).long())
    repr(csr(3, 4).float()), repr(csc(2, 2, grad=True)), repr(bsr(2, 4).abs()), repr(torch.zeros(2, 2).to_sparse_csr())
    repr(torch.sparse_coo_tensor([[0]], leaf(1))), repr(coo(3, grad=True) * 2), repr(torch.sparse_coo_tensor((3, 2), device="meta"))
""")
def test_agrees(code):
    agrees(code)


@table("""
    loose(4, 4).long(), loose(4, 4, dtype=torch.bool).float(), loose(4, 4, dtype=torch.bool) * 2
    torch.empty(3, 4).copy_(csr(3, 4)), torch.ones_like(coo(2, 3), layout=torch.strided)
""")
def test_agrees_with_dense(code):
    agrees_with_dense(code)


@table("""
    torch.sparse_coo_tensor([[0, 3]], [1, 2], (3,))  # index 3
    torch.sparse_coo_tensor([[0, -1]], [1, 2], check_invariants=False)  # index -1
    torch.sparse_coo_tensor([[0, 1]], [1, 2, 3])  # values
    torch.sparse_coo_tensor([0, 1], [1, 2])  # matrix
    torch.sparse_coo_tensor([[0], [0]], [1], (3,))  # sparse dim
    torch.sparse_coo_tensor([[1, 0]], [1, 2], is_coalesced=True, check_invariants=True)  # sorted
    torch.sparse_coo_tensor([[0]] * 3, [1], (2**40,) * 3)  # overflows
    torch.sparse_csr_tensor([0, 2, 1], [0], [1.0], (2, 2))  # rise
    torch.sparse_csr_tensor([1, 1, 1], [0], [1.0], (2, 2))  # rise
    torch.sparse_csr_tensor([0, 1, 1], [2], [1.0], (2, 2))  # index 2
    torch.sparse_csr_tensor([0, 1], [0], [1.0], (2, 2))  # size
    torch.sparse_csr_tensor([0.0, 1], [0], [1.0])  # int32
    torch.sparse_bsr_tensor([0, 1], [0], floats(1, 2, 2), (3, 2))  # size
    torch.tensor([[[1, 0]], [[1, 1]]]).to_sparse_csr()  # as many
    loose(3, 3).values()  # coalesce()
    floats(2).indices()  # torch.strided
    csr(2, 2).ccol_indices()  # torch.sparse_csr
    coo(3, 3).sparse_resize_((2, 3), 2, 0)  # grow
    coo(3, 3).exp()  # exp(): the result would be dense
    coo(3, 3) + 1  # add(): the result would be dense
    coo(3, 3).cumsum(0)  # cumsum(): not implemented for a sparse tensor
    coo(3, 3).add_(floats(3, 3))  # dense
    floats(3, 1) + coo(3, 3)  # shapes
    torch.ones(2, layout=torch.sparse_coo)  # zeros
    coo(3, 3) @ floats(3, 3)  # dtype
    coo(3, 3) @ floats(2, 3).double()  # cannot be multiplied
    x = coo(3, 3); x._indices()[1] = 3; x @ floats(3, 40).double()  # index 3
    x = coo(3, 3); x._indices()[0] = -1; x @ floats(3).double()  # index -1
    x = csr(3, 3); x.crow_indices()[1] = 99; x @ floats(3).double()  # index 99
    x = csr(3, 3); x.col_indices()[0] = 7; torch.sparse.sampled_addmm(x, leaf(3, 2), leaf(2, 3))  # index 7
    x = coo(3, 3); y = x @ leaf(3, 2); x._values().mul_(2); y.sum().backward()  # in place
""")
def test_refuses(code):
    with pytest.raises(RuntimeError) as error:
        evaluate(code, SparseInputs(rushlight))
    assert code.partition("  # ")[2] in str(error.value).replace("inplace", "in place")


def test_a_false_claim_of_order_does_no_harm():
    claimed = rushlight.sparse_coo_tensor([[2, 0, 2]], [1.0, 2, 3], is_coalesced=True)
    rows = rushlight.sparse_csr_tensor([0, 3], [2, 0, 2], [1.0, 2, 3])
    for x in (claimed, rows):
        assert (x + x).square().to_dense().flatten().tolist() == [16, 0, 64]


def test_cost_follows_what_is_stored():
    size = 10**9
    values = rushlight.arange(1.0, 11, requires_grad=True)
    indices = rushlight.stack([rushlight.arange(10) * 10**8, rushlight.arange(10).flip(0) * 10**8])
    x = rushlight.sparse_coo_tensor(indices, values, (size, size))
    y = (x @ x + x.t() * 2).relu()[: size // 2]
    total = rushlight.sparse.softmax(rushlight.cat([y, y]), 1).sum(1).sum() + (x * x).sum()
    total.backward()
    assert total.item() == pytest.approx(10 + 385)
    assert values.grad.tolist() == pytest.approx((values * 2).tolist(), abs=1e-4)
    assert "nnz=10" in repr(copy.deepcopy(x.detach())) and x[0, 9 * 10**8] == 1
    assert rushlight.zeros(size, size, layout=rushlight.sparse_coo)._nnz() == 0


STORED = "[loose(3, 4), coo(3, 2, dense=1), csr(2, 3, 4), csc(3, 4), bsr(2, 4), torch.nn.Parameter(coo(3))]"


@pytest.mark.parametrize("is_zip", [True, False])
@pytest.mark.parametrize("writer, reader", [(torch, rushlight), (rushlight, torch)])
@pytest.mark.filterwarnings("ignore")
def test_files(writer, reader, is_zip):
    saved, file = evaluate(STORED, SparseInputs(writer)), io.BytesIO()
    writer.save(saved, file, _use_new_zipfile_serialization=is_zip)
    loaded = reader.load(io.BytesIO(file.getvalue()))
    ours, theirs = (saved, loaded) if reader is torch else (loaded, saved)
    assert_same(opened(ours, True), opened(theirs, True))
    assert [x.is_coalesced() for x in loaded[:2]] == [False, True]


@pytest.mark.parametrize("is_zip", [True, False])
@pytest.mark.filterwarnings("ignore")
def test_a_bad_index_in_a_file(is_zip):
    file = io.BytesIO()
    bad = torch.sparse_coo_tensor([[0, 9]], [1.0, 2], (3,), check_invariants=False)
    torch.save(bad, file, _use_new_zipfile_serialization=is_zip)
    with pytest.raises(RuntimeError, match="index 9"):
        rushlight.load(io.BytesIO(file.getvalue()))


def test_copies():
    tensors = evaluate(STORED, SparseInputs(rushlight))
    for copies in (copy.deepcopy(tensors), pickle.loads(pickle.dumps(tensors))):
        rushlight.testing.assert_close(copies, tensors)
        assert [type(x) for x in copies] == [type(x) for x in tensors]
    for other in (tensors[0] * 2, tensors[0].to_dense()):
        with pytest.raises(AssertionError):
            rushlight.testing.assert_close(tensors[0], other)
