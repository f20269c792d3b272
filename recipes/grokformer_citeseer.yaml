# GrokFormer on Citeseer. The paper reports 81.92 ± 1.25% accuracy.
#   zoo train grokformer_citeseer --seeds 0 1 2 3 4 5 6 7 8 9
extends: base/grokformer.yaml
vars: {layers: 1, orders: 3, frequencies: 8, heads: 1, feature_dropout: 0.5, filter_dropout: 0.3, dropout: 0.5}
data: {_block_: Citeseer, split: paper}
train: {lr: 0.01, weight_decay: 5e-4}
