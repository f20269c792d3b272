# GrokFormer for whole graphs, cross-validated on a TU dataset.
#   zoo train grokformer_tu data.name=PROTEINS
extends: base/grokformer_wide.yaml
vars: {layers: 2, feature_dropout: 0, filter_dropout: 0, dropout: 0.1}
data: {_block_: TU, name: MUTAG}
train: {folds: 10, metrics: accuracy, epochs: 60, batch_size: 32, optimizer: adamw, lr: 3e-3, weight_decay: 0.01, schedule: cosine, patience: null}
