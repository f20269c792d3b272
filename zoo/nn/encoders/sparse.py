"""The encoder for wide features that are mostly zeros, such as bags of words."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from zoo.graph import Graph, as_batch
from zoo.ops.fusion import Kernel, fusable
from zoo.ops.sparse import SparsePattern, as_csr
from zoo.ops.sparse_linear import dropout_linear


class SparseFeatureEncoder(nn.Module):
    r"""Encode ``ndata["feat"]``, a dense or sparse matrix, without touching its zeros where that is faster.

    .. math:: X = \mathrm{drop}(\mathrm{ReLU}(\mathrm{drop}(F) W_1 + b_1) W_2 + b_2)

    Args:
        features: A count of float columns, or the number of categories in each integer column.
        dim: Output channels.
        hidden: The width of :math:`W_1`. With None the encoder is just :math:`\mathrm{drop}(F) W_1`.
        dropout: The rate of both dropouts.
        normalize: Divide each row of :math:`F` by its sum, where that is above 1.
        fused: False runs :meth:`project` as it is written, with no kernel.

    Example:
        >>> import dgl
        >>> g = dgl.graph(([0, 1], [1, 2]))
        >>> g.ndata["feat"] = torch.eye(3, 1000)
        >>> SparseFeatureEncoder(1000, dim=7, hidden=128)(g).shape
        torch.Size([3, 7])
    """

    capturable = True
    _kernel = Kernel(
        ("cpu",), limit=lambda _, like: None if like.dtype == torch.float32 else f"no kernel for {like.dtype}"
    )

    def __init__(
        self,
        features: int | list[int],
        dim: int,
        *,
        hidden: int | None = None,
        dropout: float = 0.0,
        normalize: bool = False,
        fused: bool = True,
    ) -> None:
        super().__init__()
        width = features if isinstance(features, int) else sum(features)
        if width < 1 or not 0 <= dropout < 1:
            raise ValueError(f"features must be positive and dropout in [0, 1), got {features} and {dropout}")
        self.features, self.dropout, self.normalize, self.fused = features, dropout, normalize, fused
        # One row for each feature, unlike nn.Linear: a stored entry then reads one run of memory.
        self.weight = nn.Parameter(nn.init.xavier_uniform_(torch.empty(width, hidden or dim)))
        self.bias = nn.Parameter(torch.zeros(hidden)) if hidden else None
        self.rest = nn.Sequential(*([nn.Linear(hidden, dim), nn.Dropout(dropout)] if hidden else []))

    @fusable
    def forward(self, g: Graph) -> Tensor:
        """Return ``(nodes, dim)``."""
        g = as_batch(g)
        feat = g.ndata.get("feat")
        feat = feat.unsqueeze(1) if feat is not None and feat.dim() == 1 else feat
        expected = g.num_nodes, self.features if isinstance(self.features, int) else len(self.features)
        if feat is None or feat.shape != expected:
            found = "none" if feat is None else tuple(feat.shape)
            raise ValueError(f"'feat' on the nodes must have shape {expected}, got {found}")
        if not isinstance(self.features, int):
            feat = torch.cat([*map(F.one_hot, feat.long().T, self.features)], 1)
        if feat.device != self.weight.device:
            raise ValueError(f"'feat' is on {feat.device}, but the encoder's weights are on {self.weight.device}")
        x = self.project(feat, self.dropout * self.training)
        return x if self.bias is None else self.rest(x.add_(self.bias).relu_())

    def project(self, feat: Tensor, dropout: float) -> Tensor:
        r"""Return :math:`\mathrm{drop}(F) W_1`."""
        if not feat.requires_grad and self._kernel.runs(self, self.weight):
            return dropout_linear(feat, self.weight, dropout, self.normalize)
        if feat.layout == torch.strided or feat.requires_grad:
            feat = feat.to_dense().to(self.weight.dtype)
            feat = feat / feat.sum(1, keepdim=True).clamp(min=1) if self.normalize else feat
            return F.dropout(feat, dropout) @ self.weight
        feat = as_csr(feat)
        values, columns = feat.values().to(self.weight.dtype), feat.col_indices().long()
        rows = torch.repeat_interleave(feat.crow_indices().diff().long(), output_size=len(values))
        entries = SparsePattern(rows, columns, (len(feat), feat.shape[1]), is_sorted=True)
        values = values / entries.at_rows(entries.row_sum(values).clamp(min=1)) if self.normalize else values
        return entries.spmm(F.dropout(values, dropout), self.weight)

    def extra_repr(self) -> str:
        return f"features={self.features}, dropout={self.dropout}, normalize={self.normalize}"
