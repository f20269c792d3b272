# SGA-Former on the CLUSTER benchmark: the paper's Table 8. Published test weighted accuracy: 80.102 +- 0.242.
#   python tools/train.py recipes/sga_cluster.yaml --seeds 0 1 2 3
extends: base/sga.yaml
vars: {dim: 96, heads: 8, layers: 18, k: 16, keep: 0.9, walk_steps: 32, dropout: 0.01, attention_dropout: 0.15, head_layers: 3}
data: {_block_: CLUSTER}
train: {epochs: 100, batch_size: 16, lr: 5e-4, weight_decay: 1e-5, warmup_epochs: 5}
