"""Graph transforms: positional encodings, pair metrics and the pruner."""

from zoo.transforms.laplacian import LaplacianTransform
from zoo.transforms.metric import MetricTransform
from zoo.transforms.pagerank import PageRankTransform
from zoo.transforms.pipeline import Pipeline
from zoo.transforms.random_walk import RandomWalkTransform
from zoo.transforms.rrwp import RRWPTransform
from zoo.transforms.spectral_metrics import SpectralMetricTransform
from zoo.transforms.warp import RandomWarp

__all__ = [
    "LaplacianTransform",
    "MetricTransform",
    "PageRankTransform",
    "Pipeline",
    "RRWPTransform",
    "RandomWalkTransform",
    "RandomWarp",
    "SpectralMetricTransform",
]
