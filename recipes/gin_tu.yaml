# The yardstick for grokformer_tu.yaml: a GIN from dgl.nn, on the same folds.
#   zoo train gin_tu data.name=PROTEINS
vars: {dim: 32, layers: 4, pooling: sum}
data: {_block_: TU, name: MUTAG}
model:
  _block_: LayerStack
  encoder: {_block_: FeatureEncoder, features: $data.node_features, dim: $dim}
  layers:
    _repeat_: $layers
    _block_: DGLLayer
    undirected: false
    residual: true
    conv:
      _block_: dgl.nn.GINConv
      apply_func:
        _block_: torch.nn.Sequential
        args:
          - {_block_: torch.nn.Linear, in_features: $dim, out_features: $dim}
          - {_block_: BatchNorm, dim: $dim}
          - {_block_: torch.nn.ReLU}
          - {_block_: torch.nn.Linear, in_features: $dim, out_features: $dim}
          - {_block_: BatchNorm, dim: $dim}
          - {_block_: torch.nn.ReLU}
  head: {_block_: MLPHead, dim: $dim, outputs: $data.outputs, level: $data.level, pooling: $pooling}
train: {folds: 10, metrics: accuracy, epochs: 60, batch_size: 32, lr: 3e-3, weight_decay: 0.01}
