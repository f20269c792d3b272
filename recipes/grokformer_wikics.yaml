# GrokFormer on WikiCS. The paper reports 85.57 ± 0.65% accuracy.
#   zoo train grokformer_wikics --seeds 0 1 2 3 4 5 6 7 8 9
extends: base/grokformer.yaml
vars: {layers: 1, orders: 2, frequencies: 8, heads: 1, feature_dropout: 0.4, filter_dropout: 0.1, dropout: 0.6, normalize: false}
data: {_block_: WikiCS, split: paper}
train: {lr: 0.005, weight_decay: 5e-4}
