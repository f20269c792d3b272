# GrokFormer on Chameleon. The paper reports 75.58 ± 1.73% accuracy.
#   zoo train grokformer_chameleon --seeds 0 1 2 3 4 5 6 7 8 9
extends: base/grokformer.yaml
vars: {layers: 2, orders: 5, frequencies: 16, heads: 3, feature_dropout: 0.4, filter_dropout: 0.3, dropout: 0.6}
data: {_block_: Chameleon, split: paper}
train: {lr: 0.01, weight_decay: 5e-5}
