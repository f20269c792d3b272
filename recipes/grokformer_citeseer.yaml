# GrokFormer on Citeseer. The paper reports 81.92 ± 1.25% accuracy.
#   zoo train grokformer_citeseer --seeds 0 1 2 3 4 5 6 7 8 9
# Changed from the official settings (in brackets), for validation accuracy: average (false), filter_dropout (0.3),
# weight_decay (5e-4) and patience (200).
extends: base/grokformer.yaml
vars:
  layers: 1
  orders: 3
  frequencies: 8
  heads: 1
  average: true
  feature_dropout: 0.5
  filter_dropout: 0.6
  dropout: 0.5
data: {_block_: Citeseer, split: paper}
train: {lr: 0.01, weight_decay: 1e-3, patience: 100}
