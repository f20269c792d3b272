# The yardstick: a two-layer GCN from dgl.nn. Any node dataset fits.
#   zoo train gcn_cora data._block_=Texas data.split=random
vars: {hidden: 64, dropout: 0.5}
data: {_block_: Cora, split: paper}
model:
  _block_: LayerStack
  # The encoder holds the first layer's weight, so that the product with the features stays sparse.
  encoder: {_block_: SparseFeatureEncoder, features: $data.node_features, dim: $hidden, dropout: $dropout}
  layers:
    - _block_: DGLLayer
      conv: {_block_: dgl.nn.GraphConv, in_feats: $hidden, out_feats: $hidden, weight: false}
      activation: {_block_: torch.nn.ReLU}
      dropout: $dropout
    - _block_: DGLLayer
      conv: {_block_: dgl.nn.GraphConv, in_feats: $hidden, out_feats: $data.outputs}
train: {epochs: 500, patience: 30, stop_on: loss, optimizer: adam, lr: 0.01, weight_decay: 5e-4, schedule: constant, clip: null}
