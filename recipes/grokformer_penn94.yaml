# GrokFormer on Penn94. The paper reports 83.59 ± 0.26% accuracy, over five seeds.
#   zoo train grokformer_penn94 --seeds 0 1 2 3 4
# The official program has 10 orders, on a truncated eigenbasis. Exactly, that is 11,461 sparse products a pass, against 77 for 3.
extends: base/grokformer.yaml
vars: {layers: 1, orders: 3, frequencies: 8, heads: 1, feature_dropout: 0.2, filter_dropout: 0, dropout: 0.5, normalize: false}
data: {_block_: Penn94, split: paper}
train: {lr: 0.01, weight_decay: 5e-5}
