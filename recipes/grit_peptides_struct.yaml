# GRIT on Peptides-struct, in its official configuration. Published test MAE: 0.2460 +- 0.0012.
#   python tools/train.py recipes/grit_peptides_struct.yaml --seeds 0 1 2 3
extends: base/grit.yaml
vars: {dim: 96, heads: 8, layers: 4, walk_steps: 24, dropout: 0.05, attention_dropout: 0.2, pooling: mean, head_layers: 2}
data: {_block_: PeptidesStruct}
train: {epochs: 200, batch_size: 16, lr: 3e-4, weight_decay: 0.0, warmup_epochs: 10}
