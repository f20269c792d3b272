# SGA-Former on the ZINC benchmark: the paper's Table 8. Published test MAE: 0.059 +- 0.002.
#   python tools/train.py recipes/sga_zinc.yaml --seeds 0 1 2 3
extends: base/sga.yaml
vars: {dim: 64, heads: 8, layers: 11, k: 20, keep: 0.7, walk_steps: 21, attention_dropout: 0.2, pooling: sum}
data: {_block_: ZINC}
drop: vars.head_layers
model:
  head: {_block_: HalvingHead, dim: $dim, outputs: $data.outputs, level: $data.level, pooling: $pooling}
train: {epochs: 2000, batch_size: 256, lr: 1e-3, weight_decay: 1e-5, warmup_epochs: 50}
