# GrokFormer on Squirrel. The paper reports 65.12 ± 1.59% accuracy.
#   zoo train grokformer_squirrel --seeds 0 1 2 3 4 5 6 7 8 9
extends: base/grokformer.yaml
vars: {layers: 1, orders: 6, frequencies: 16, heads: 1, feature_dropout: 0.5, filter_dropout: 0, dropout: 0.7}
data: {_block_: Squirrel, split: paper}
train: {lr: 0.01, weight_decay: 5e-5}
