# GrokFormer on Physics. The paper reports 98.31 ± 0.18% accuracy.
#   zoo train grokformer_physics --seeds 0 1 2 3 4 5 6 7 8 9
extends: base/grokformer.yaml
vars: {layers: 1, orders: 2, frequencies: 8, heads: 1, feature_dropout: 0.3, filter_dropout: 0.7, dropout: 0.3}
data: {_block_: Physics, split: paper}
train: {lr: 0.01, weight_decay: 5e-3}
