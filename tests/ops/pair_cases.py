"""Random inputs for the pair attention op, and a comparison of a back end with the float64 reference."""

import torch

from zoo.ops import pair_reference
from zoo.ops.pairs import Branches, Dropout, PairIndex, PairUpdate


def on_grid(tensor):
    """Round to sixteenths. Then z is exact in float32, and either 0 or far from the square root's infinite slope."""
    return (tensor * 16).round() / 16


def random_inputs(heads, head_dim, *, branches=2, stored=None, nodes=23, pairs=260, update=True, seed=0):
    """Unsorted pairs with repeats. Node 0 receives nothing, node 1 a third of the pairs, some scores are clamped."""
    torch.manual_seed(seed)
    dim = heads * head_dim
    width = stored or dim
    receiver = torch.where(torch.rand(pairs) < 1 / 3, 1, torch.randint(1, nodes, (pairs,)))
    index = PairIndex(receiver, torch.randint(nodes, (pairs,)), nodes)
    mask = torch.rand(branches, pairs) < 0.7
    mask[0, receiver == 2] = False
    stacked = Branches(
        node_weight=on_grid(torch.randn(branches, 3, dim, dim) / dim**0.5),
        query_bias=on_grid(torch.randn(branches, dim)),
        pair_weight=on_grid(torch.randn(branches, 2, dim, width) / width**0.5),
        pair_bias=on_grid(torch.randn(branches, 2, dim)),
        score_weight=3 * torch.randn(branches, heads, head_dim) / head_dim**0.5,
        pair_value=torch.randn(branches, heads, head_dim, head_dim) / head_dim**0.5,
        scaler=torch.randn(branches, 2, heads),
        metric=torch.randn(branches, pairs),
        mask=mask,
        share=torch.rand(branches),
    )
    skip = torch.randn(dim, width) if stored else torch.randn(dim)
    out = PairUpdate(torch.randn(dim, dim) / dim**0.5, torch.randn(dim), skip) if update else None
    return index, on_grid(torch.randn(nodes, dim)), on_grid(torch.randn(pairs, width)), stacked, out


def outputs_and_gradients(backend, inputs, dropout=None, dtype=None, device="cpu"):
    index, node_feat, pair_feat, branches, update = inputs
    named = {
        "node_feat": node_feat,
        "pair_feat": pair_feat,
        **branches._asdict(),
        **(update._asdict() if update else {}),
    }
    named = {name: t.to(device, dtype if t.is_floating_point() else None, copy=True) for name, t in named.items()}
    leaves = {name: t.requires_grad_() for name, t in named.items() if name not in ("metric", "mask")}
    real = None if index.real is None else index.real.to(device)
    attended = backend(
        PairIndex(index.receiver.to(device), index.sender.to(device), index.num_nodes, real),
        named["node_feat"],
        named["pair_feat"],
        Branches._make(named[name] for name in Branches._fields),
        update and PairUpdate._make(named[name] for name in PairUpdate._fields),
        dropout and Dropout(*dropout, torch.tensor(1234567, device=device)),
    )
    outputs = {name: t for name, t in attended._asdict().items() if t is not None}
    generator = torch.Generator().manual_seed(1)
    weights = {name: torch.randn(t.shape, generator=generator).to(device) for name, t in outputs.items()}
    loss = sum((t * weights[name]).sum() * (0.05 if name == "pair_moments" else 1) for name, t in outputs.items())
    grads = torch.autograd.grad(loss, list(leaves.values()), materialize_grads=True, allow_unused=True)
    results = outputs | {f"gradient of {name}": grad for name, grad in zip(leaves, grads, strict=True)}
    return {name: t.detach().double().cpu() for name, t in results.items()}


def assert_matches_reference(backend, inputs, dropout=None, tolerance=2e-5, device="cpu"):
    expected = outputs_and_gradients(pair_reference.pair_attention, inputs, dropout, torch.float64)
    found = outputs_and_gradients(backend, inputs, dropout, device=device)
    assert found.keys() == expected.keys()
    for name, value in expected.items():
        error = (found[name] - value).norm() / value.norm().clamp(min=1)
        assert error < tolerance, f"{name}: relative error {error:.1e}"
