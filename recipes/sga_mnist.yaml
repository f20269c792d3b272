# SGA-Former on the MNIST superpixel benchmark: the paper's Table 8. Published test accuracy: 98.58 +- 0.13.
#   python tools/train.py recipes/sga_mnist.yaml --seeds 0 1 2 3
extends: base/sga.yaml
vars: {dim: 64, heads: 4, layers: 5, k: 18, keep: 0.3, walk_steps: 18, attention_dropout: 0.2, pooling: mean}
data: {_block_: MNISTSuperpixels}
train: {epochs: 200, batch_size: 64, lr: 1e-3, weight_decay: 4e-5, warmup_epochs: 5}
