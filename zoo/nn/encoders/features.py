"""The first map from a dataset's features to the model's width."""

from itertools import accumulate
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from zoo.graph import Graph, as_batch


class FeatureEncoder(nn.Module):
    """Encode ``ndata["feat"]`` or ``edata["feat"]``.

    Args:
        features: A count of float columns, which get a linear map; or the number of categories in each integer
            column, which get a sum of embeddings; or 0, for one learned vector shared by all rows.
        dim: Output channels.
        on: Whose features to encode.

    Example:
        >>> import dgl
        >>> g = dgl.graph(([0], [1]))
        >>> g.ndata["feat"] = torch.tensor([[0, 2], [4, 1]])
        >>> FeatureEncoder([5, 3], dim=8)(g).shape
        torch.Size([2, 8])
    """

    capturable = True
    offsets: Tensor

    def __init__(self, features: int | list[int], dim: int, *, on: Literal["nodes", "edges"] = "nodes") -> None:
        super().__init__()
        if on not in ("nodes", "edges"):
            raise ValueError(f"on must be 'nodes' or 'edges', got {on!r}")
        self.features, self.on = features, on
        self.bias: nn.Parameter | None = None
        if isinstance(features, int) and features > 0:
            linear = nn.Linear(features, dim)
            self.weight, self.bias = linear.weight, linear.bias
        else:
            sizes = [1] if isinstance(features, int) else features
            tables = [torch.randn(dim, size) for size in sizes]
            if len(tables) > 1:  # as in OGB's encoders, which keeps the sum small
                tables = [nn.init.xavier_uniform_(table) for table in tables]
            self.weight = nn.Parameter(torch.cat(tables, dim=1))
            self.register_buffer("offsets", torch.tensor([0, *accumulate(sizes)][:-1]), persistent=False)

    def forward(self, g: Graph) -> Tensor:
        """Return ``(nodes, dim)`` or ``(edges, dim)``."""
        if isinstance(self.features, int):
            return F.linear(self.columns(g), self.weight, self.bias)
        return F.embedding(self._table_rows(g), self.weight.T).sum(1)

    def columns(self, g: Graph) -> Tensor:
        """The features as the float columns that ``weight`` multiplies: categories become one-hot."""
        if isinstance(self.features, int):
            return self._read(g).to(self.weight.dtype)
        rows = self._table_rows(g)
        return self.weight.new_zeros(len(rows), self.weight.shape[1]).scatter_(1, rows, 1.0)

    def _table_rows(self, g: Graph) -> Tensor:
        """The columns share one table, so a category out of range would read another column's entry."""
        g = as_batch(g)
        feat = self._read(g)
        categories = feat.long()
        if feat.is_cpu and not g.padding:  # a step on a GPU, or one made for it, must not wait for the answer
            wrong = (categories != feat) | (categories < 0) | (categories >= torch.tensor(self.features))
            if wrong.any():
                row, column = wrong.nonzero()[0].tolist()
                raise ValueError(
                    f"'feat' on the {self.on} has {feat[row, column].item()} in column {column}, "
                    f"but must hold whole numbers from 0 to below {self.features}"
                )
        return categories + self.offsets

    def _read(self, g: Graph) -> Tensor:
        g = as_batch(g)
        data, rows = (g.ndata, g.num_nodes) if self.on == "nodes" else (g.edata, g.num_edges)
        if self.features == 0:
            return self.weight.new_ones(rows, 1)
        if "feat" not in data:
            raise ValueError(f"the graph's {self.on} have no 'feat'; use features=0 to encode without it")
        feat = data["feat"].unsqueeze(1) if data["feat"].dim() == 1 else data["feat"]
        width = self.features if isinstance(self.features, int) else len(self.features)
        if feat.shape != (rows, width):
            raise ValueError(f"'feat' on the {self.on} must have shape {(rows, width)}, got {tuple(feat.shape)}")
        return feat

    def weight_matrices(self) -> dict[str, Tensor] | None:
        """For the diagnostics: tables start at different scales, which together would look like a learned direction."""
        if isinstance(self.features, int) or len(self.features) == 1:
            return None
        return {f"table_{column}": table for column, table in enumerate(self.weight.split(self.features, dim=1))}

    def extra_repr(self) -> str:
        return f"features={self.features}, dim={len(self.weight)}, on={self.on!r}"
