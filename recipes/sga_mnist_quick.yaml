# A small SGA-Former on 5,000 real digits. It needs no download and no GPU.
#   python tools/train.py recipes/sga_mnist_quick.yaml
extends: base/sga.yaml
vars: {dim: 32, heads: 4, layers: 3, k: 4, keep: 0.15, walk_steps: 6, attention_dropout: 0, head_layers: 1}
data: {_block_: MNISTSample}
# The encoder and Muon are not in the paper: so short a run learns sooner with them.
model:
  node_encoder: {_block_: FourierEncoder, features: $data.node_features, dim: $dim, frequency: 3}
train: {epochs: 11, batch_size: 24, optimizer: muon, lr: 4e-3, weight_decay: 0.05, warmup_epochs: 0.5, norm_graphs: 128}
