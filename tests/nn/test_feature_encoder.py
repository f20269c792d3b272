import dgl
import pytest
import torch

from zoo import FeatureEncoder


def with_feat(rows):
    g = dgl.graph(([0], [1]))
    g.ndata["feat"] = torch.tensor(rows)
    return g


def test_categories_are_a_sum_of_embeddings():
    encoder, g = FeatureEncoder([5, 3], dim=4), with_feat([[4, 0], [0, 2]])
    table = encoder.weight.T
    expected = torch.stack([table[4] + table[5], table[0] + table[7]])
    torch.testing.assert_close((encoder(g), encoder.columns(g) @ table), (expected, expected))


@pytest.mark.parametrize("rows", [[[5, 0], [0, 0]], [[0, 0], [0, -1]], [[0.7, 0], [0, 0]]], ids=str)
def test_a_value_that_is_no_category_is_refused(rows):
    with pytest.raises(ValueError, match=r"whole numbers from 0 to below \[5, 3\]"):
        FeatureEncoder([5, 3], dim=4)(with_feat(rows))
