# GRIT on the CIFAR10 superpixel benchmark, in its official configuration. Published test accuracy: 76.468 +- 0.881.
#   python tools/train.py recipes/grit_cifar10.yaml --seeds 0 1 2 3
extends: base/grit.yaml
vars: {dim: 52, heads: 4, layers: 3, walk_steps: 18, attention_dropout: 0.5, pooling: mean, head_layers: 2}
data: {_block_: CIFAR10Superpixels}
train: {epochs: 200, batch_size: 16, lr: 1e-3, weight_decay: 1e-5, warmup_epochs: 5}
