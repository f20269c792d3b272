# GRIT on the MNIST superpixel benchmark, in its official configuration. Published test accuracy: 98.11 +- 0.11.
#   python tools/train.py recipes/grit_mnist.yaml --seeds 0 1 2 3
extends: base/grit.yaml
vars: {dim: 52, heads: 4, layers: 3, walk_steps: 18, attention_dropout: 0.5, pooling: mean}
data: {_block_: MNISTSuperpixels}
train: {epochs: 200, batch_size: 16, lr: 1e-3, weight_decay: 1e-5, warmup_epochs: 5}
