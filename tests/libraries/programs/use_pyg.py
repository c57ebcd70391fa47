"""PyTorch Geometric: a GCN on the karate club, then graph classification on mini-batches."""

import torch
import torch.nn.functional as F
from reporting import show
from torch_geometric.data import Data
from torch_geometric.datasets import KarateClub
from torch_geometric.loader import DataLoader
from torch_geometric.nn import GATConv, GCNConv, SAGEConv, global_max_pool


class Network(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = GCNConv(34, 8), GCNConv(8, 4)

    def forward(self, x, edges):
        return self.second(F.dropout(self.first(x, edges).relu(), 0.2, self.training), edges)


torch.manual_seed(0)
club, model = KarateClub()[0], Network()
optimizer = torch.optim.Adam(model.parameters(), lr=0.05)
losses = []
for step in range(20):
    loss = F.cross_entropy(model(club.x, club.edge_index)[club.train_mask], club.y[club.train_mask])
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    losses.append(loss.item())
show("losses", losses[::5])
show("correct", (model.eval()(club.x, club.edge_index).argmax(1) == club.y).sum())

graphs = [Data(x=torch.randn(n, 3), edge_index=torch.randint(n, (2, 2 * n))) for n in range(4, 8)]
batch = next(iter(DataLoader(graphs, batch_size=4)))
hidden = GATConv(3, 4, heads=2)(batch.x, batch.edge_index).relu()
show("pooled", global_max_pool(SAGEConv(8, 2)(hidden, batch.edge_index), batch.batch))
