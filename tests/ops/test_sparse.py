import pytest
import torch

from zoo.ops import sparse
from zoo.ops.sparse import SparsePattern

# Unsorted, with a repeated entry; row 3 is empty.
ROW, COL = torch.tensor([2, 0, 2, 2, 1, 1, 0]), torch.tensor([0, 2, 1, 1, 2, 0, 1])


@pytest.fixture(params=["dgl.sparse", "torch"])
def pattern(request, monkeypatch):
    if request.param == "torch":
        monkeypatch.setattr(sparse, "dgl_sparse", lambda: None)
    torch.manual_seed(0)
    return SparsePattern(ROW, COL, (4, 3))


def attend(pattern, query, key, value):
    return pattern.spmm(pattern.softmax(pattern.sddmm(query, key)), value)


def inputs(*trailing):
    return [torch.randn(rows, *trailing, dtype=torch.float64, requires_grad=True) for rows in (4, 3, 3)]


@pytest.mark.parametrize("trailing", [(3,), (2, 3), (1, 1), (3, 1)], ids=str)
def test_three_operations_make_attention(pattern, trailing):
    query, key, value = inputs(*trailing)
    scores = (query[ROW] * key[COL]).sum(-1, keepdim=True)
    rows = [(scores[i == ROW].softmax(0) * value[COL[i == ROW]]).sum(0) for i in range(4)]
    torch.testing.assert_close(attend(pattern, query, key, value), torch.stack(rows))


@pytest.mark.parametrize("trailing", [(2,), (2, 2)], ids=str)
def test_first_and_second_derivatives_match_finite_differences(pattern, trailing):
    assert torch.autograd.gradcheck(lambda *parts: attend(pattern, *parts), inputs(*trailing))
    assert torch.autograd.gradgradcheck(lambda *parts: attend(pattern, *parts), inputs(*trailing))


def test_a_pruned_row_gets_zeros_and_a_nan_is_not_hidden(pattern):
    values = torch.tensor([-torch.inf, 500, -torch.inf, -torch.inf, torch.nan, 0, -torch.inf], requires_grad=True)
    weights = pattern.softmax(values)
    torch.testing.assert_close(weights, torch.tensor([0, 1, 0, 0, torch.nan, torch.nan, 0]), equal_nan=True)
    assert not torch.autograd.grad(weights, values, torch.randn(7))[0][ROW != 1].any()


def test_bf16_is_summed_in_float32():
    ones, pattern = torch.ones(1000, dtype=torch.bfloat16), SparsePattern(*torch.zeros(2, 1000).long(), (1, 1))
    assert pattern.row_sum(ones).item() == pattern.spmm(ones, ones[:1, None]).item() == 1000
