# SGA-Former on Peptides-func: the paper's Table 9. Published test average precision: 0.7070 +- 0.0262.
#   python tools/train.py recipes/sga_peptides_func.yaml --seeds 0 1 2 3
extends: base/sga.yaml
vars: {dim: 96, heads: 4, layers: 5, k: 16, keep: 0.3, walk_steps: 17, attention_dropout: 0.5, pooling: mean, head_layers: 1}
data: {_block_: PeptidesFunc}
train: {epochs: 200, batch_size: 32, lr: 3e-3, weight_decay: 1e-5, warmup_epochs: 5}
