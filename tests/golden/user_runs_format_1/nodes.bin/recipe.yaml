format: 1
vars: {dim: 8, layers: 1, orders: 2, frequencies: 4, hidden: 4, feature_dropout: 0.5, filter_dropout: 0.3, dropout: 0.5}
data: {_block_: CustomGraph, path: nodes.bin}
transforms: []
model:
  _block_: LayerStack
  encoder: {_block_: SparseFeatureEncoder, features: 2, dim: 8, hidden: 4, dropout: 0.5}
  layers:
    _repeat_: 1
    _block_: GrokFormerLayer
    dim: 8
    filter: {_block_: FourierKANFilter, orders: 2, frequencies: 4}
    attention: {_block_: LinearAttention, dim: 8, dropout: 0.5}
    dropout: 0.5
    filter_dropout: 0.3
  head: {_block_: MLPHead, dim: 8, outputs: 3, level: node}
train: {epochs: 3, batch_size: 32, optimizer: adam, lr: 0.01, weight_decay: 0.005, schedule: constant, warmup_epochs: 0, clip: 1.0,
  patience: 50, stop_on: metric, precision: fp32, accumulate: 1, max_pairs: null, capture: true, norm_graphs: 512, spectra_every: null,
  seed: 0}
