# GrokFormer as its authors' program computes it: as wide as the number of classes, one block whose weights every
# layer shares, and attention that is not divided by the number of nodes. For a real hidden width, see grokformer_wide.yaml.
vars:
  layers: 1
  orders: 2
  frequencies: 8
  heads: 1
  hidden: 128
  normalize: true
  average: false
  feature_dropout: 0.5
  filter_dropout: 0.5
  dropout: 0.5
model:
  _block_: LayerStack
  encoder:
    _block_: SparseFeatureEncoder
    features: $data.node_features
    dim: $data.outputs
    hidden: $hidden
    dropout: $feature_dropout
    normalize: $normalize
  layers:
    _repeat_: 1
    _block_: GrokFormerLayer
    dim: $data.outputs
    filter: {_block_: FourierKANFilter, orders: $orders, frequencies: $frequencies}
    attention: {_block_: LinearAttention, dim: $data.outputs, heads: $heads, dropout: $dropout, average: $average}
    dropout: $dropout
    filter_dropout: $filter_dropout
  # This only averages the nodes, if the task is about whole graphs.
  head: {_block_: zoo.nn.heads.Head, network: {_block_: torch.nn.Identity}, level: $data.level, pooling: mean}
  passes: $layers
  init_std: 0.01
train: {epochs: 2000, patience: 200, stop_on: loss, optimizer: adam, lr: 0.01, weight_decay: 5e-4, schedule: constant, clip: null}
