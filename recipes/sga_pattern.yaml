# SGA-Former on the PATTERN benchmark: the paper's Table 8. Published test weighted accuracy: 87.252 +- 0.066.
#   python tools/train.py recipes/sga_pattern.yaml --seeds 0 1 2 3
extends: base/sga.yaml
vars: {dim: 64, heads: 8, layers: 7, k: 20, keep: 0.9, walk_steps: 21, attention_dropout: 0.1, head_layers: 1}
data: {_block_: PATTERN}
train: {epochs: 100, batch_size: 32, lr: 1e-3, weight_decay: 1e-4, warmup_epochs: 5}
