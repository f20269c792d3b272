# The zoo's entries: what `from zoo import ...` offers and what a recipe's `_block_` may name.
from .transforms.rrwp import RRWPTransform as RRWPTransform

__version__: str
