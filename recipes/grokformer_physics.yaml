# GrokFormer on Physics. The paper reports 98.31 ± 0.18% accuracy.
#   zoo train grokformer_physics --seeds 0 1 2 3 4 5 6 7 8 9
# Changed from the official settings (in brackets), for shorter runs: frequencies (8), hidden (128), average (false),
# filter_dropout (0.7), lr (0.01), weight_decay (5e-3) and when to stop (200 epochs after the lowest loss).
extends: base/grokformer.yaml
vars:
  layers: 1
  orders: 2
  frequencies: 4
  heads: 1
  hidden: 64
  average: true
  feature_dropout: 0.3
  filter_dropout: 0.3
  dropout: 0.3
data: {_block_: Physics, split: paper}
train: {lr: 0.02, weight_decay: 2e-4, patience: 40, stop_on: metric}
