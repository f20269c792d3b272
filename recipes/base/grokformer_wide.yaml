# GrokFormer as its paper draws it: a real hidden width, separate layers, attention divided by the number of nodes, and a head.
# It fits tasks on nodes and on whole graphs.
vars: {dim: 32, layers: 1, orders: 2, frequencies: 4, hidden: 64, feature_dropout: 0.5, filter_dropout: 0.3, dropout: 0.5}
model:
  _block_: LayerStack
  encoder: {_block_: SparseFeatureEncoder, features: $data.node_features, dim: $dim, hidden: $hidden, dropout: $feature_dropout}
  layers:
    _repeat_: $layers
    _block_: GrokFormerLayer
    dim: $dim
    filter: {_block_: FourierKANFilter, orders: $orders, frequencies: $frequencies}
    attention: {_block_: LinearAttention, dim: $dim, dropout: $dropout}
    dropout: $dropout
    filter_dropout: $filter_dropout
  head: {_block_: MLPHead, dim: $dim, outputs: $data.outputs, level: $data.level}
train: {epochs: 500, patience: 50, optimizer: adam, lr: 0.01, weight_decay: 5e-3, schedule: constant}
