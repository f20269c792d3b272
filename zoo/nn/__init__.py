"""The blocks: modules that take plain keyword arguments, and never see a recipe."""

from zoo.nn.attention.dot_product import SelfAttention
from zoo.nn.attention.grit import GRITAttention
from zoo.nn.attention.linear import LinearAttention
from zoo.nn.convolutions.gated_gcn import GatedGCN
from zoo.nn.convolutions.gine import GINE
from zoo.nn.curves import Curve
from zoo.nn.encoders.degree import DegreeEncoder
from zoo.nn.encoders.features import FeatureEncoder
from zoo.nn.encoders.fourier import FourierEncoder
from zoo.nn.encoders.laplacian import LaplacianEncoder
from zoo.nn.encoders.random_walk import RandomWalkEncoder
from zoo.nn.encoders.rrwp import RRWPNodeEncoder, RRWPPairEncoder
from zoo.nn.encoders.sparse import SparseFeatureEncoder
from zoo.nn.enhancers import BiasEnhancer, Enhancer, SGAEnhancer
from zoo.nn.filters import BernsteinFilter, ChebyshevFilter, FourierKANFilter, MonomialFilter, SpecformerFilter
from zoo.nn.heads import HalvingHead, Head, MLPHead, WideHead
from zoo.nn.layers.degree_scaler import DegreeScaler
from zoo.nn.layers.dgl_layer import DGLLayer
from zoo.nn.layers.gps import GPSLayer
from zoo.nn.layers.grit import GRITLayer
from zoo.nn.layers.grokformer import GrokFormerLayer
from zoo.nn.layers.sga import SGALayer
from zoo.nn.layers.spectral import SpectralLayer
from zoo.nn.norms import BatchNorm, LayerNorm, RMSNorm
from zoo.nn.pair_state import PairState
from zoo.nn.spectral_filter import SpectralFilter
from zoo.ops.modulation import Modulation

__all__ = [
    "GINE",
    "BatchNorm",
    "BernsteinFilter",
    "BiasEnhancer",
    "ChebyshevFilter",
    "Curve",
    "DGLLayer",
    "DegreeEncoder",
    "DegreeScaler",
    "Enhancer",
    "FeatureEncoder",
    "FourierEncoder",
    "FourierKANFilter",
    "GPSLayer",
    "GRITAttention",
    "GRITLayer",
    "GatedGCN",
    "GrokFormerLayer",
    "HalvingHead",
    "Head",
    "LaplacianEncoder",
    "LayerNorm",
    "LinearAttention",
    "MLPHead",
    "Modulation",
    "MonomialFilter",
    "PairState",
    "RMSNorm",
    "RRWPNodeEncoder",
    "RRWPPairEncoder",
    "RandomWalkEncoder",
    "SGAEnhancer",
    "SGALayer",
    "SelfAttention",
    "SparseFeatureEncoder",
    "SpecformerFilter",
    "SpectralFilter",
    "SpectralLayer",
    "WideHead",
]
