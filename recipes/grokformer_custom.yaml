# GrokFormer's filter for the nodes of your own graph: a dgl.data.CSVDataset folder, or a file from dgl.save_graphs.
#   zoo train grokformer_custom data.path=my_graph --out runs/mine
#   zoo predict runs/mine my_graph --out predictions.csv
# Only a bag of words gets feature dropout. In a table, every column may be needed.
vars: {dim: 32, layers: 8, orders: 1, frequencies: 1, hidden: 64, feature_dropout: $data.dropout, dropout: 0.3}
data: {_block_: CustomGraph}
model:
  _block_: LayerStack
  encoder:
    _block_: DegreeEncoder
    dim: $dim
    encoder: {_block_: SparseFeatureEncoder, features: $data.node_features, dim: $dim, hidden: $hidden, dropout: $feature_dropout}
  layers:
    _repeat_: $layers
    _block_: SpectralLayer
    dim: $dim
    filter: {_block_: FourierKANFilter, orders: $orders, frequencies: $frequencies, low_pass: true}
    dropout: $dropout
  head:
    _block_: Head
    network:
      _block_: torch.nn.Sequential
      args:
        - {_block_: LayerNorm, dim: $dim}
        - {_block_: torch.nn.Linear, in_features: $dim, out_features: $data.outputs}
    level: $data.level
    pooling: mean
train: {epochs: 600, patience: 80, optimizer: adam, lr: 3e-3, weight_decay: 5e-4, schedule: constant, ema: 0.9}
