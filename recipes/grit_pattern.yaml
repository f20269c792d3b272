# GRIT on the PATTERN benchmark, in its official configuration. Published test weighted accuracy: 87.196 +- 0.076.
#   python tools/train.py recipes/grit_pattern.yaml --seeds 0 1 2 3
extends: base/grit.yaml
vars: {dim: 64, heads: 8, layers: 10, walk_steps: 21, attention_dropout: 0.2, head_layers: 3}
data: {_block_: PATTERN}
train: {epochs: 100, batch_size: 32, lr: 5e-4, weight_decay: 1e-5, warmup_epochs: 5}
