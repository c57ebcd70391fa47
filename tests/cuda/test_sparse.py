"""Sparse tensors on a GPU, where they have no kernels of their own."""

from tests.oracle import table

from .test_kernels import same_on_both

SPARSE = "v = leaf(30); s = torch.sparse_coo_tensor(ints(6, 2, 30), v, (6, 6)); "


@table("""
    s.to_sparse_csr() @ leaf(6, 3), s.t() @ leaf(6)
    (s.coalesce() + s.relu()).to_dense(), torch.sparse.softmax(s, 1).sum(0).to_dense()
""")
def test_operators(code):
    same_on_both(SPARSE + code)
