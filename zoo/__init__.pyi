# The zoo's entries: what `from zoo import ...` offers and what a recipe's `_block_` may name.
from .data.communities import CLUSTER as CLUSTER
from .data.communities import PATTERN as PATTERN
from .data.communities import CLUSTERGenerated as CLUSTERGenerated
from .data.communities import PATTERNGenerated as PATTERNGenerated
from .data.graph_csv import GraphCSV as GraphCSV
from .data.images import CIFAR10FromImages as CIFAR10FromImages
from .data.images import CIFAR10Superpixels as CIFAR10Superpixels
from .data.images import MNISTFromImages as MNISTFromImages
from .data.images import MNISTSample as MNISTSample
from .data.images import MNISTSuperpixels as MNISTSuperpixels
from .data.molecules import MoleculeCSV as MoleculeCSV
from .data.peptides import PeptidesFunc as PeptidesFunc
from .data.peptides import PeptidesStruct as PeptidesStruct
from .data.zinc import ZINC as ZINC
from .data.zinc import ZINCFromSmiles as ZINCFromSmiles
from .data.zinc import ZINCFull as ZINCFull
from .models.graph_transformer import GraphTransformer as GraphTransformer
from .nn.feature_encoder import FeatureEncoder as FeatureEncoder
from .nn.heads import HalvingHead as HalvingHead
from .nn.heads import MLPHead as MLPHead
from .transforms.rrwp import RRWPTransform as RRWPTransform

__version__: str
