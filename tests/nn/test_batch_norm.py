import torch

from zoo.nn.norms import BatchNorm


def test_padded_rows_stay_out_of_outputs_gradients_and_statistics():
    torch.manual_seed(0)
    feat = (3 + torch.randn(9, 4)).requires_grad_()
    norm, oracle, upstream = BatchNorm(4), torch.nn.BatchNorm1d(4), torch.randn(6, 4)
    outputs = norm(feat, torch.arange(9) < 6)[:6], oracle(feat[:6])
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(*(torch.autograd.grad(out, feat, upstream) for out in outputs))
    torch.testing.assert_close((norm.running_mean, norm.running_var), (oracle.running_mean, oracle.running_var))


def test_one_row_is_normalised_by_the_running_statistics():
    norm, row = BatchNorm(2, eps=0), torch.tensor([[3.0, 5.0]])
    norm.running_mean.fill_(1), norm.running_var.fill_(4)
    assert norm(row).tolist() == norm(row, torch.tensor([True])).tolist() == [[1, 2]]
    assert norm.running_var.tolist() == [4, 4]
