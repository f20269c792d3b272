"""A modular zoo of graph transformers on DGL.

``__init__.pyi`` lists the zoo's entries. Each is imported on first use, so ``import zoo`` does not load torch.
"""

import lazy_loader

from zoo.stack import prepare_dgl

__version__ = "0.1.0"

prepare_dgl()
__getattr__, __dir__, _names = lazy_loader.attach_stub(__name__, __file__)
__all__ = [name for name in _names if name not in ("nn", "transforms")]  # `import *` must not hide torch's nn
