# GRIT on the CLUSTER benchmark, in its official configuration. Published test weighted accuracy: 80.026 +- 0.277.
#   python tools/train.py recipes/grit_cluster.yaml --seeds 0 1 2 3
extends: base/grit.yaml
vars: {dim: 48, heads: 8, layers: 16, walk_steps: 32, dropout: 0.01, attention_dropout: 0.5, head_layers: 3}
data: {_block_: CLUSTER}
train: {epochs: 100, batch_size: 16, lr: 1e-3, weight_decay: 1e-5, warmup_epochs: 5}
