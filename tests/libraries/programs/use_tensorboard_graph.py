"""A model's graph in TensorBoard."""

import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.utils.tensorboard import SummaryWriter

with SummaryWriter("run") as writer:
    writer.add_graph(torch.nn.Sequential(torch.nn.Linear(3, 2), torch.nn.ReLU()), torch.ones(4, 3))
nodes = {node.name: node for node in EventAccumulator("run").Reload().Graph().node}
(relu,) = [node for node in nodes.values() if node.op.endswith("relu")]
print("relu:", *[dim.size for dim in relu.attr["_output_shapes"].list.shape[0].dim])
print("after linear:", int(nodes[relu.input[0]].op.endswith("linear")))
