# GrokFormer on Actor. The paper reports 42.98 ± 1.48% accuracy.
#   zoo train grokformer_actor --seeds 0 1 2 3 4 5 6 7 8 9
extends: base/grokformer.yaml
vars: {layers: 2, orders: 2, frequencies: 16, heads: 2, feature_dropout: 0.3, filter_dropout: 0.5, dropout: 0}
data: {_block_: Actor, split: paper}
train: {lr: 0.01, weight_decay: 5e-5}
