# GrokFormer on Photo. The paper reports 95.52 ± 0.52% accuracy.
#   zoo train grokformer_photo --seeds 0 1 2 3 4 5 6 7 8 9
# Changed from the official settings (in brackets), for shorter runs: frequencies (8), hidden (128), normalize (true),
# average (false), weight_decay (5e-4) and patience (200).
extends: base/grokformer.yaml
vars:
  layers: 1
  orders: 2
  frequencies: 4
  heads: 2
  hidden: 64
  normalize: false
  average: true
  feature_dropout: 0.4
  filter_dropout: 0.4
  dropout: 0.4
data: {_block_: Photo, split: paper}
train: {lr: 0.01, weight_decay: 2e-3, patience: 50}
