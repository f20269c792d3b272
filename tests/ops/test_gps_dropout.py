"""With dropout on, GraphGPS's kernels against the equations written out with the same masks."""

import pytest
import torch

from zoo.ops.dropout import draw_mask
from zoo.ops.gated_convolution.cpu import gated_convolution, group_edges
from zoo.ops.graph_attention import graph_attention


def next_mask(rows, columns, rate):
    with torch.random.fork_rng(devices=[]):
        return draw_mask(rate, True, torch.device("cpu")).apply(torch.ones(rows, columns, dtype=torch.float64))


def assert_same_with_gradients(fast, oracle, inputs):
    upstream = torch.randn_like(fast)
    found, expected = ((out, *torch.autograd.grad(out, inputs, upstream)) for out in (fast, oracle.float()))
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)


@pytest.fixture(params=[1, 2], autouse=True)
def threads(request):
    before = torch.get_num_threads()
    torch.set_num_threads(request.param)
    torch.manual_seed(0)
    yield
    torch.set_num_threads(before)


def test_attention_dropout():
    sizes, heads = torch.tensor([37, 3, 20]), 3
    qkv, graphs = torch.randn(60, 3, heads, 5, requires_grad=True), torch.repeat_interleave(sizes)
    mask = next_mask(60 * heads, 60, 0.4).view(60, heads, 60).permute(1, 2, 0)
    query, key, value = qkv.double().permute(1, 2, 0, 3)
    scores = (query @ key.mT / 5**0.5).masked_fill(graphs[:, None] != graphs, -torch.inf)
    oracle = (scores.softmax(2) * mask @ value).transpose(0, 1).flatten(1)
    assert_same_with_gradients(graph_attention(qkv, sizes, 37, dropout=0.4), oracle, [qkv])


def test_edge_dropout():
    graphs = torch.randint(3, (130,))
    src, dst = torch.randint(5, (2, 130)) + 5 * graphs
    inputs = [torch.randn(shape, requires_grad=True) for shape in ((15, 3, 20), (130, 20), (20, 20), (2, 20))]
    nodes, edge_feat, weight, (scale, shift) = (tensor.double() for tensor in inputs)
    logits = nodes[dst, 0] + nodes[src, 1] + edge_feat @ weight.T
    oracle = edge_feat + (logits * scale + shift).relu() * next_mask(130, 20, 0.3)
    edges = group_edges(src, dst, torch.arange(15) // 5, 3)
    _, fast = gated_convolution(edges, *inputs[:3], lambda _: inputs[3].unbind(), draw_mask(0.3, True, src.device))
    assert_same_with_gradients(fast, oracle, inputs)
