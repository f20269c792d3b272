"""Powers of a graph's walk matrix: the encodings of the pairs, and the sums that make the spectral metrics."""

import torch
from torch import Tensor

from zoo.ops.dense_graphs import DenseGraphs, degrees
from zoo.ops.fusion import kernels_of


def walk_probabilities(graphs: DenseGraphs, receiver: Tensor, sender: Tensor, steps: int) -> tuple[Tensor, Tensor]:
    """Eq. 15 for pairs sorted by receiver, ``(P, steps)``, and for each node with itself, ``(N, steps)``."""
    if graphs.fused and not graphs.is_learned:
        return kernels_of("walks", graphs.src).walk_probabilities(graphs, receiver, sender, steps)
    nodes = torch.arange(graphs.num_nodes, device=receiver.device)
    cells = graphs.cell(torch.cat([receiver, nodes]), torch.cat([sender, nodes]))
    step = graphs.map(lambda adjacency: adjacency / degrees(adjacency), graphs.adjacency(torch.float32))
    power = step.new_zeros(step.shape).index_fill_(0, cells[len(receiver) :], 1)
    columns = [power[cells]]
    with torch.autocast(step.device.type, enabled=False):
        for _ in range(steps - 1):  # holding one power at a time
            power = graphs.map(torch.matmul, step, power)
            columns.append(power[cells])
    walks = torch.stack(columns, dim=1)
    return walks[: len(receiver)], walks[len(receiver) :]
