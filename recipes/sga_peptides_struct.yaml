# SGA-Former on Peptides-struct: the paper's Table 9. Published test MAE: 0.2430 +- 0.0011.
#   python tools/train.py recipes/sga_peptides_struct.yaml --seeds 0 1 2 3
extends: base/sga.yaml
vars: {dim: 96, heads: 8, layers: 7, k: 16, keep: 0.9, walk_steps: 18, dropout: 0.05, attention_dropout: 0.2, pooling: mean, head_layers: 2}
data: {_block_: PeptidesStruct}
train: {epochs: 200, batch_size: 32, lr: 3e-4, weight_decay: 0.0, warmup_epochs: 5}
