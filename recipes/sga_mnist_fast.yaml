# SGA-Former on MNIST, tuned for an hour on 2 cores.
#   python tools/train.py recipes/sga_mnist_fast.yaml
# Unlike the paper's: the graphs are rebuilt from the images; the metrics look 2 steps far and keep fewer pairs; nodes get
# Fourier features, and pairs the offset between their nodes; the head is wide; Muon trains it, on warped digits.
extends: base/sga.yaml
vars: {dim: 64, heads: 4, layers: 4, k: 2, keep: [0.15, 0.08], walk_steps: 2, attention_dropout: 0}
drop: vars.head_layers
data: {_block_: MNISTFromImages}
model:
  node_encoder: {_block_: FourierEncoder, features: $data.node_features, dim: $dim, frequency: 3}
  edge_encoder: {offsets: [4, 16, 16]}
  head: {_block_: WideHead, dim: $dim, outputs: $data.outputs, level: $data.level, pooling: $pooling}
train:
  epochs: 26
  batch_size: 96
  optimizer: muon
  lr: 5e-3
  weight_decay: 0.05
  warmup_epochs: 0.3
  norm_graphs: 2048
  augment: [{_block_: RandomWarp, columns: [1, 2], stretch: 0.1, shift: 0.02, jitter: 0.005}]
