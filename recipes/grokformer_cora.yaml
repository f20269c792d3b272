# GrokFormer on Cora. The paper reports 89.57 ± 1.43% accuracy.
#   zoo train grokformer_cora --seeds 0 1 2 3 4 5 6 7 8 9
extends: base/grokformer.yaml
vars: {layers: 1, orders: 2, frequencies: 8, heads: 2, feature_dropout: 0.5, filter_dropout: 0.6, dropout: 0.7}
data: {_block_: Cora, split: paper}
train: {lr: 0.01, weight_decay: 5e-4}
