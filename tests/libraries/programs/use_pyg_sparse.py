"""PyTorch Geometric's layers on a sparse adjacency matrix, in each layout that they take."""

import torch
from reporting import digest
from torch_geometric import EdgeIndex
from torch_geometric.nn import GATConv, GCNConv, SAGEConv
from torch_geometric.utils import coalesce, to_torch_coo_tensor, to_torch_csr_tensor

torch.manual_seed(0)
edges, features = coalesce(torch.randint(12, (2, 40))), torch.randn(12, 5)
layers = GCNConv(5, 3), SAGEConv(5, 3), SAGEConv(5, 3, aggr="max"), GATConv(5, 3)
for name, convert in (("coo", to_torch_coo_tensor), ("csr", to_torch_csr_tensor)):
    for number, layer in enumerate(layers):
        result = layer(features, convert(edges, size=(12, 12)))
        digest(
            f"{name}{number}",
            result,
            *torch.autograd.grad(result.square().sum(), [*layer.parameters()]),
        )

weights = torch.rand(edges.size(1), requires_grad=True)
product = EdgeIndex(edges, sparse_size=(12, 12), sort_order="row").matmul(
    features, input_value=weights
)
digest("edge_index", product, *torch.autograd.grad(product.square().sum(), weights))
