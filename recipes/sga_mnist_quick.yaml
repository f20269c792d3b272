# A small SGA-Former on 5,000 real digits. It needs no download and no GPU.
#   python tools/train.py recipes/sga_mnist_quick.yaml
extends: base/sga.yaml
vars: {dim: 32, heads: 4, layers: 3, k: 4, keep: 0.15, walk_steps: 6, attention_dropout: 0.15, head_layers: 1}
data: {_block_: MNISTSample}
model:
  # Not in the paper: so short a run learns positions sooner with it.
  node_encoder: {_block_: FourierEncoder, features: $data.node_features, dim: $dim, frequency: 1.5}
train: {epochs: 18, batch_size: 32, lr: 5e-3, weight_decay: 0.05, warmup_epochs: 0.5}
