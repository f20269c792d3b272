# SGA-Former on the CIFAR10 superpixel benchmark: the paper's Table 8. Published test accuracy: 77.43 +- 0.30.
#   python tools/train.py recipes/sga_cifar10.yaml --seeds 0 1 2 3
extends: base/sga.yaml
vars: {dim: 52, heads: 4, layers: 8, k: 18, keep: 0.3, walk_steps: 18, attention_dropout: 0.5, pooling: mean, head_layers: 2}
data: {_block_: CIFAR10Superpixels}
train: {epochs: 200, batch_size: 64, lr: 1e-3, weight_decay: 1e-5, warmup_epochs: 5}
