import pytest
import torch

from zoo import SparseFeatureEncoder


def dropout_linear(feat, weight, dropout, normalize=False, fused=True):
    encoder = SparseFeatureEncoder(*weight.shape, normalize=normalize, fused=fused)
    del encoder.weight
    encoder.weight = weight
    return encoder.project(feat, dropout)


def features(rows=50, columns=30):
    torch.manual_seed(0)
    feat = torch.rand(rows, columns) * (torch.rand(rows, columns) < 0.2)
    feat[3], feat[:, 4] = 0, 0
    return feat


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("layout", [torch.clone, torch.Tensor.to_sparse, lambda feat: feat + 0.1])
@pytest.mark.parametrize("width", [3, 131])
def test_the_product_and_its_gradient_match_the_dense_ones(dtype, layout, width):
    feat, weight = layout(features()), torch.randn(30, width, dtype=dtype, requires_grad=True)
    dense = feat.to_dense().double()
    out, upstream = dropout_linear(feat, weight, 0.0, normalize=True), torch.randn(50, width, dtype=dtype)
    dense = (dense / dense.sum(1, keepdim=True).clamp(min=1)).to(dtype)
    torch.testing.assert_close(out, dense @ weight, atol=1e-5, rtol=1e-5)
    torch.testing.assert_close(torch.autograd.grad(out, weight, upstream)[0], dense.T @ upstream, atol=1e-5, rtol=1e-5)


@pytest.mark.parametrize("fused", [True, False])
def test_dropout_keeps_the_right_share_and_the_gradient_sees_the_same_mask(fused):
    feat, identity = features(500, 200), torch.eye(200, requires_grad=True)
    dropped, upstream = dropout_linear(feat.to_sparse(), identity, 0.3, fused=fused), torch.randn(500, 200)
    kept = dropped != 0
    torch.testing.assert_close(dropped[kept], feat[kept] / 0.7)
    assert kept.sum() / feat.count_nonzero() == pytest.approx(0.7, abs=0.01)
    again = dropout_linear(feat, identity, 0.3) != 0
    assert (kept & again).sum() / feat.count_nonzero() == pytest.approx(0.49, abs=0.01)
    gradient = torch.autograd.grad(dropped, identity, upstream)[0]
    torch.testing.assert_close(gradient, dropped.T @ upstream, atol=1e-4, rtol=1e-4)


def test_features_that_were_edited_in_place_are_compressed_again():
    feat, weight = features(), torch.randn(30, 3)
    dropout_linear(feat, weight, 0.0)
    feat[3, 4] = 5
    torch.testing.assert_close(dropout_linear(feat, weight, 0.0), feat @ weight)


@pytest.mark.parametrize("edit", ["a stored value", "a new entry", "an entry moves", "a sparse tensor's value"])
def test_features_that_were_edited_through_numpy_are_read_again(edit):
    feat, weight = features().to_sparse() if "sparse" in edit else features(), torch.randn(30, 3)
    before, array = dropout_linear(feat, weight, 0.0), (feat.values() if feat.is_sparse else feat).numpy().reshape(-1)
    stored, empty = array.argmax(), array.argmin()
    if edit == "an entry moves":
        array[[stored, empty]] = array[[empty, stored]]
    else:
        array[empty if edit == "a new entry" else stored] = 5
    torch.testing.assert_close(dropout_linear(feat, weight, 0.0), feat.to_dense() @ weight)
    assert not before.allclose(feat.to_dense() @ weight)


def test_features_get_their_gradient():
    feat, weight = features().requires_grad_(), torch.randn(30, 3)
    dropout_linear(feat, weight, 0.0).sum().backward()
    torch.testing.assert_close(feat.grad, weight.sum(1).expand(50, 30))
