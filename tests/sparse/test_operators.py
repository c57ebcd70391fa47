"""Arithmetic, products, reductions and indexing, with their gradients."""

import pytest

import rushlight
from tests.oracle import table
from tests.processes import printed_by
from tests.sparse.cases import SparseInputs, agrees, agrees_with_dense, evaluate


@table("""
    coo(3, 4, grad=True) + coo(3, 4, grad=True), loose(3, 4) - coo(3, 4), csr(3, 4).add(csr(3, 4), alpha=2)
    x = coo(200, 300) + coo(200, 300); x.is_coalesced(), x._indices(), x._values()
    leaf(3, 4) + loose(3, 4, grad=True), floats(3, 4).sub(coo(3, 4, dense=1).float(), alpha=3), csr(3, 4) + leaf(3, 4)
    floats(3, 4).double().add_(loose(3, 4), alpha=-2), coo(3, 4).add_(loose(3, 4)), coo(3, 4, dtype=torch.int32) + coo(3, 4)
    coo(3, 4, grad=True) * leaf(3, 4), coo(3, 4, grad=True) * coo(3, 4, grad=True), csr(3, 4) * csr(3, 4)
    coo(4, 5) * loose(4, 5), coo(3, 4) * floats(4), floats(2, 3, 4) * coo(3, 4), coo(3, 2, dense=1) * coo(3, 2, dense=1)
    -loose(3, 4, grad=True), 2 * coo(3, grad=True), coo(3, 4, grad=True) / 4, coo(3, 4, dtype=torch.int64) // 2
    coo(3, 4, grad=True) * leaf(), coo(3, 4).div_(2), coo(3, 4).neg_(), csr(3, 4).mul_(3)
    loose(3, 4).sin(), loose(3, 4).abs().sqrt(), csr(3, 4).tanh(), coo(3, 4).log1p().isnan(), loose(3, 4) ** 2, csc(3, 4).round()
    coo(3, 4, grad=True).relu(), csr(3, 4, grad=True).abs(), coo(3, 4, grad=True) ** 2
    coo(3, 4, dtype=torch.cdouble).conj(), csr(3, 4, dtype=torch.cdouble).abs(), coo(3, 4).sin_()
    loose(3, 4, grad=True).t(), csr(3, 4, grad=True).t(), coo(2, 3, 4, 5, dense=2).permute(1, 0, 3, 2), bsr(4, 6).t(), csr(2, 3, 4).mT
    coo(3, 4).t_(), coo(2, 3, 4).transpose(0, 2), coo(3, 4).unsqueeze(1), coo(3, 4, dense=1).unsqueeze(2)
    loose(3, 4)[1], coo(3, 4)[-1, 2], coo(3, 4, dense=1)[0], coo(3, 4, dense=1).select(1, 2), csr(3, 4)[1], coo(2, 3).unbind(1)
    loose(5, 4).index_select(0, torch.tensor([4, 0, 0, -2])), coo(3, 4, dense=1).index_select(1, ints(4, 6)), coo(5, 4).narrow_copy(0, 1, 3)
    torch.cat([coo(3, 4), loose(2, 4)]), torch.cat([coo(3, 2, dense=1), coo(3, 4, dense=1)], 1), torch.stack([coo(3, 4), coo(3, 4)], 1)
    torch.vstack([coo(2, 3), coo(1, 3)]), torch.hstack([coo(2, 3), coo(2, 1)])
    coo(3, 4, grad=True).sum(), loose(3, 4).sum(0), coo(3, 4).sum(1, keepdim=True), csr(3, 4).sum(0, keepdim=True), coo(3, dtype=torch.int8).sum()
    torch.sparse.sum(loose(3, 4, 5, grad=True), (0, 2)), torch.sparse.sum(coo(3, 4, grad=True))
    torch.sparse.sum(coo(3, 4, 2, dense=1, grad=True), -1), torch.sparse.sum(coo(3, 4, 2, dense=1, grad=True), (0, 1))
    loose(3, 4).norm(), coo(3, 4, dtype=torch.bool).any()
    torch.sparse.softmax(loose(4, 5, grad=True), 1), torch.sparse.log_softmax(coo(4, 5, 2, dense=1, grad=True), 0)
    torch.sparse.softmax(coo(4, 3, dense=1, grad=True), 1), torch.sparse.softmax(coo(4, 5) * 1e4, 0), torch.sparse.softmax(coo(9), 0)
    torch.sparse.mm(loose(5, 4, grad=True), leaf(4, 3)), torch.sparse.mm(csr(5, 4, grad=True), leaf(4, 1))
    torch.sparse.mm(leaf(3, 5), coo(5, 4, grad=True)), torch.sparse.mm(coo(5, 4, grad=True), coo(4, 3, grad=True))
    torch.sparse.mm(coo(5, 4, grad=True, dtype=torch.cdouble), leaf(4, 3, dtype=torch.cdouble))
    coo(5, 4, grad=True) @ leaf(4, 3), leaf(3, 5) @ csr(5, 4, grad=True), csc(5, 4) @ leaf(4, 3), csr(5, 4) @ leaf(4), coo(5, 4).mv(leaf(4))
    coo(5, 4, grad=True) @ coo(4, 3, grad=True), csr(5, 4) @ csr(4, 3)
    torch.sparse_coo_tensor(ints(4, 2, 9), leaf(9), (4, 4)).t() @ leaf(4, 2), leaf(4, 4).relu().to_sparse() @ leaf(4, 2)
    coo(2, 5, 4).bmm(floats(2, 4, 3).double()), coo(5, 4, dtype=torch.int64) @ ints(9, 4, 3), coo(5, 4).bfloat16() @ torch.eye(4).bfloat16()
    torch.addmm(leaf(5, 3), coo(5, 4, grad=True), leaf(4, 3), beta=2, alpha=3), torch.addmv(leaf(5), csr(5, 4), leaf(4), beta=2)
    torch.sparse.addmm(leaf(5, 3), coo(5, 4, grad=True), leaf(4, 3), beta=0.5, alpha=2), torch.addmm(csr(3, 3), csr(3, 3), csr(3, 3))
    torch.nn.functional.linear(coo(5, 4), leaf(3, 4), leaf(3)), torch.nn.functional.linear(leaf(5, 4), csr(3, 4))
    torch.sparse.sampled_addmm(csr(5, 4, grad=True), leaf(5, 19), leaf(19, 4), beta=2, alpha=3)
    torch.sparse.sampled_addmm(csr(2, 5, 4), floats(2, 5, 3).double(), floats(2, 3, 4).double())
    [torch.sparse.mm(csr(6, 4, grad=True), leaf(4, 3), reduce) for reduce in ("sum", "mean", "amax", "amin")]
    x = floats(4, 3).double(); torch.hspmm(coo(5, 4), x), torch.smm(coo(5, 4), x), torch.sspaddmm(coo(5, 3), coo(5, 4), x, beta=2)
    [csr(9, 30).float() @ floats(30, width) for width in (0, 1, 2, 7, 8, 17, 48, 64, 100, 129, 300)]
    csr(300, 30).float() @ floats(30), csr(700, 9) @ floats(9, 2).double()[:, 1], csr(4, 900) @ floats(900).double()
    csr(3, 2000) @ floats(2000, 21).double(), loose(900, 70) @ leaf(33, 70).t(), torch.zeros(3, 0).to_sparse() @ floats(0, 2)
""")
def test_agrees(code):
    agrees(code)


@table("""
    coo(3, 4) + floats(3, 4), coo(3, 4) - floats(3, 4), csc(3, 4) + coo(3, 4), coo(3, 4, dense=1) + loose(3, 4), bsr(4, 4) + bsr(4, 4)
    loose(3, 4).maximum(coo(3, 4)), loose(3, 4) > 1, coo(3, 4) != csr(3, 4), loose(3, 4).clamp(-1, 1), coo(3, 1) * coo(3, 4)
    floats(3, 4).double().mul_(coo(3, 4)), coo(3, 4).mul_(floats(4)), coo(3, 4, dtype=torch.cdouble).real
    loose(6, 5)[1:5:2], csr(6, 5)[:, -3:], coo(6, 5)[[0, 5, 0]], coo(4, 5)[:, mask(5)], coo(4, 5)[None, ..., 1], coo(5, 4).narrow(0, -3, 2)
    loose(6, 4).reshape(2, -1), coo(6, 1, 4, dense=1).squeeze(), coo(3, 4).flatten(), coo(2, 3, 4, dense=2).transpose(0, 1), coo(3, 1).expand(2, 3, 4), torch.cat([csr(2, 3), csr(2, 3)], 1)
    loose(3, 4).mean(1), csc(3, 4).sum(0), coo(3, 4).any(0), loose(3, 4).count_nonzero(), coo(3, 4).abs().min(), loose(3, 4).max(), coo(3, 4).all()
    torch.linalg.vector_norm(loose(3, 4), 1), csr(3, 4).norm(inf), coo(3, 4).amax(keepdim=True), coo(0, 2).mean(0), coo(3, dtype=torch.int8).byte().any()
    coo(5, 4) @ leaf(2, 4, 3), leaf(2, 3, 5) @ coo(5, 4), csr(2, 5, 4) @ leaf(4, 3), bsr(4, 6) @ leaf(6, 2), leaf(5) @ csc(5, 4)
    coo(5, 4, dense=1) @ leaf(4, 2), coo(4) @ leaf(4), coo(3, 4) * leaf(4)
""")
def test_agrees_with_dense(code):
    agrees_with_dense(code)


@table("""
    lambda x, y: torch.sparse.mm(x.sin(), y)
    lambda x, y: torch.sparse.mm(x.to_sparse_csc(), x.t()) * y[0, 0]
    lambda x, y: torch.sparse.sampled_addmm(x.to_sparse_csr(), y[:3], y.t())
    lambda x, y: torch.sparse.softmax(x * y[:, 0], 1).sum(0)
    lambda x, y: torch.cat([x, x])[1:5].index_select(1, torch.tensor([0, 0, 3])).unsqueeze(0) * y[0, 0]
""")
def test_two_orders_of_gradient(code):
    inputs = SparseInputs(rushlight)
    function, sparse = evaluate(code, inputs), evaluate("loose(3, 4, grad=True)", inputs)
    assert rushlight.autograd.gradcheck(function, (sparse, inputs.leaf(4, 2)), masked=True)

    def of_values(values, dense):
        built = rushlight.sparse_coo_tensor(sparse._indices(), values, sparse.shape)
        return function(built, dense).to_dense()

    leaves = inputs.leaf(sparse._nnz()), inputs.leaf(4, 2)
    assert rushlight.autograd.gradgradcheck(of_values, leaves, fast_mode=True)


def test_gradcheck_sees_a_masked_gradient():
    sparse, dense = evaluate("coo(3, 4, grad=True), leaf(4, 2)", SparseInputs(rushlight))
    assert rushlight.autograd.gradcheck(rushlight.mm, (sparse, dense))
    with pytest.raises(RuntimeError, match="Jacobian mismatch"):
        rushlight.autograd.gradcheck(
            lambda x: rushlight.mm(x.detach(), dense) + 0 * x.sum(), sparse
        )


def test_transforms():
    sparse, dense = evaluate("csr(3, 4), floats(5, 4, 2).double()", SparseInputs(rushlight))
    close, func, whole = rushlight.testing.assert_close, rushlight.func, sparse.to_dense()
    for product in (rushlight.matmul, rushlight.sparse.mm):
        close(func.vmap(lambda x, product=product: product(sparse, x))(dense), whole @ dense)
        found = func.grad(lambda x, product=product: product(sparse, x).sum())(dense[0])
        close(found, whole.sum(0)[:, None].expand(4, 2))

    def total(values):
        built = rushlight.sparse_coo_tensor([[0, 2], [1, 3]], values, (3, 4))
        return rushlight.sparse.mm(built, dense[0]).sum()

    close(func.grad(total)(dense[0, 0]), dense[0, [1, 3]].sum(1))


def test_an_infinite_term_stays_in_its_row():
    rows = rushlight.tensor([[1.0, 0], [0, float("inf")], [0, 0], [2, 0]]).to_sparse_csr()
    assert (rows @ rushlight.ones(2)).tolist() == [1, float("inf"), 0, 2]


@pytest.mark.parametrize("isa", ["baseline", "avx2"])
def test_lower_instruction_sets(isa, monkeypatch):
    monkeypatch.setenv("RUSHLIGHT_ISA", isa)
    code = """import rushlight as torch
for dtype in (torch.float32, torch.float64):
    for width in (1, 2, 5, 8, 19, 33, 70, 150):
        values, dense = torch.randn(400, dtype=dtype), torch.randn(40, width, dtype=dtype)
        leaves = values.requires_grad_(), dense.requires_grad_()
        matrix = torch.sparse_coo_tensor(torch.randint(30, (2, 400)), values, (30, 40))
        products = matrix @ dense, matrix.to_dense() @ dense
        grads = [torch.autograd.grad(x.square().mean(), leaves, retain_graph=True) for x in products]
        torch.testing.assert_close(*zip(products, grads), rtol=1e-4, atol=1e-4)
print("same")"""
    assert printed_by(code).strip() == "same"
