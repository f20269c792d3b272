"""Small graphs that tend to break things."""

import dgl
import torch


def graph(edges, nodes):
    src, dst = torch.tensor(edges, dtype=torch.int64).reshape(-1, 2).T
    return dgl.graph((src, dst), num_nodes=nodes)


def random_graph(seed, nodes=None):
    generator = torch.Generator().manual_seed(seed)
    nodes = nodes or int(torch.randint(2, 40, (), generator=generator))
    edges = int(torch.randint(nodes // 2, 3 * nodes, (), generator=generator))
    return graph(torch.randint(nodes, (edges, 2), generator=generator).tolist(), nodes)


def awkward_graphs():
    return {
        "one node": graph([], 1),
        "no edges": graph([], 4),
        "isolated nodes": graph([(0, 1), (1, 0), (1, 2)], 5),
        "self-loops": graph([(0, 0), (0, 1), (1, 1), (1, 2)], 3),
        "repeated edges": graph([(0, 1), (0, 1), (1, 2), (0, 1), (2, 1)], 3),
        "components": graph([(0, 1), (1, 2), (2, 0), (3, 4), (4, 5), (5, 3)], 7),
        "ring": graph([(i, (i + 1) % 20) for i in range(20)], 20),
        "star": graph([(0, i) for i in range(1, 18)], 18),
        "complete": graph([(i, j) for i in range(6) for j in range(6) if i != j], 6),
    }


def renumbered(g, seed):
    """The same graph with its nodes and edges shuffled. ``order[new] = old``."""
    generator = torch.Generator().manual_seed(seed)
    order, edges = (
        torch.randperm(g.num_nodes(), generator=generator),
        torch.randperm(g.num_edges(), generator=generator),
    )
    shuffled = dgl.graph(tuple(order.argsort()[ends[edges]] for ends in g.edges()), num_nodes=g.num_nodes())
    shuffled.ndata.update({name: values[order] for name, values in g.ndata.items()})
    shuffled.edata.update({name: values[edges] for name, values in g.edata.items()})
    return shuffled, order


def dense(g, name):
    """Pair data as ``[receiver, sender]``, zero where there is no pair."""
    values = g.edata[name]
    sender, receiver = (ends.long() for ends in g.edges())
    return values.new_zeros(g.num_nodes(), g.num_nodes(), *values.shape[1:]).index_put((receiver, sender), values)
