"""PyTorch Geometric's subclasses of Tensor, its aggregations, and batches made by a worker."""

import copy
import io

import torch
from reporting import digest, show
from torch_geometric import EdgeIndex, nn
from torch_geometric.data import Data
from torch_geometric.loader import DataLoader

torch.manual_seed(0)
graphs = [
    Data(x=torch.randn(n, 3), edge_index=EdgeIndex(torch.randint(n, (2, 9)), sparse_size=(n, n)))
    for n in range(4, 8)
]
torch.save(graphs, file := io.BytesIO())
graphs = copy.deepcopy(torch.load(io.BytesIO(file.getvalue()), weights_only=False))
(batch,) = DataLoader(graphs, 4, num_workers=1)
edges = batch.edge_index.sort_by("col")[0]
show("edges", [*edges.sparse_size(), *edges.get_indptr(), len(repr(edges))])

layers = [nn.GINConv(nn.MLP([3, 5, 4])), nn.TransformerConv(-1, 4), nn.GATv2Conv(3, 4)]
for layer in layers:
    (result := layer(batch.x, edges)).square().sum().backward()
    digest(type(layer).__name__, result, max((p.grad for p in layer.parameters()), key=torch.numel))
for name in ("sum", "mean", "max", "softmax", "std"):
    digest(name, nn.resolver.aggregation_resolver(name)(batch.x, ptr=batch.ptr))
digest("pooled", *nn.TopKPooling(3)(batch.x, edges.as_tensor(), batch=batch.batch)[:2])
