# The zoo's entries: what `from zoo import ...` offers and what a recipe's `_block_` may name.
from .models.graph_transformer import GraphTransformer as GraphTransformer
from .nn.feature_encoder import FeatureEncoder as FeatureEncoder
from .nn.heads import HalvingHead as HalvingHead
from .nn.heads import MLPHead as MLPHead
from .transforms.rrwp import RRWPTransform as RRWPTransform

__version__: str
