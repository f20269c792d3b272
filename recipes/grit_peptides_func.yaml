# GRIT on Peptides-func, in its official configuration. Published test average precision: 0.6988 +- 0.0082.
#   python tools/train.py recipes/grit_peptides_func.yaml --seeds 0 1 2 3
extends: base/grit.yaml
vars: {dim: 96, heads: 4, layers: 4, walk_steps: 17, attention_dropout: 0.5, pooling: mean, head_layers: 1}
data: {_block_: PeptidesFunc}
train: {epochs: 200, batch_size: 16, lr: 3e-4, weight_decay: 0.0, warmup_epochs: 10}
