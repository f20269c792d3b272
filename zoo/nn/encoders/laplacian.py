"""GraphGPS's node encoder on Laplacian eigenvectors."""

import torch
from torch import Tensor, nn

from zoo.graph import Graph, as_batch
from zoo.nn.encoders.features import FeatureEncoder


class LaplacianEncoder(nn.Module):
    r"""Join a node's features with a set encoding of its eigenvector entries (GraphGPS, arXiv:2205.12454).

    .. math:: x_i = \mathrm{Enc}(\mathrm{feat}_i) \,\Vert\, \sum_f \mathrm{MLP}(\pm u_f[i], \lambda_f)

    An eigenvector's sign is arbitrary, so in training each gets a random one, drawn once for the batch.

    Args:
        features: As for :class:`FeatureEncoder`.
        dim: Output channels in all.
        encoding_dim: How many of them come from the eigenvectors.

    Example:
        >>> import dgl
        >>> from zoo import LaplacianTransform
        >>> g = LaplacianTransform(k=8)(dgl.graph(([0, 1], [1, 2])))
        >>> LaplacianEncoder(features=0, dim=12, encoding_dim=4)(g).shape
        torch.Size([3, 12])
    """

    capturable = True

    def __init__(self, features: int | list[int], dim: int, encoding_dim: int) -> None:
        super().__init__()
        if not 0 < encoding_dim < dim:
            raise ValueError(f"encoding_dim must be between 1 and dim - 1 = {dim - 1}, got {encoding_dim}")
        self.features = FeatureEncoder(features, dim - encoding_dim)
        hidden = 2 * encoding_dim
        self.mlp = nn.Sequential(nn.Linear(2, hidden), nn.ReLU(), nn.Linear(hidden, encoding_dim), nn.ReLU())

    def forward(self, g: Graph) -> Tensor:
        """Return ``(nodes, dim)``."""
        g = as_batch(g)
        if "eigenvectors" not in g.ndata:
            raise ValueError("the graph has no ndata['eigenvectors']: apply LaplacianTransform first")
        features, vectors = self.features(g), g.ndata["eigenvectors"]
        if self.training:
            vectors = vectors * (2 * torch.randint(2, vectors.shape[1:], device=g.device) - 1)
        eigenpairs = torch.stack([vectors, g.ndata["eigenvalues"]], dim=2).to(next(self.parameters()).dtype)
        positions = (self.mlp(eigenpairs) * g.ndata["eigen_mask"].unsqueeze(2)).sum(1)
        return torch.cat([features, positions], dim=1)
