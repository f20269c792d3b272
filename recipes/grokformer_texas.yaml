# GrokFormer on Texas. The paper reports 94.59 ± 2.08% accuracy.
#   zoo train grokformer_texas --seeds 0 1 2 3 4 5 6 7 8 9
extends: base/grokformer.yaml
vars: {layers: 1, orders: 1, frequencies: 8, heads: 3, feature_dropout: 0.6, filter_dropout: 0.8, dropout: 0.6}
data: {_block_: Texas, split: paper}
train: {lr: 0.01, weight_decay: 5e-4}
