# GraphGPS (Rampášek et al., 2022). A recipe that extends this one adds `data` and its sizes.
vars:
  dim: 52
  heads: 4
  layers: 3
  eigenvectors: 8
  encoding_dim: 8
  dropout: 0.0
  attention_dropout: 0.5
  head_layers: 3

transforms:
  - {_block_: LaplacianTransform, k: $eigenvectors, normalized: false, skip_first: false}

model:
  _block_: GraphTransformer
  node_encoder: {_block_: LaplacianEncoder, features: $data.node_features, dim: $dim, encoding_dim: $encoding_dim}
  edge_encoder: {_block_: FeatureEncoder, features: $data.edge_features, dim: $dim, on: edges}
  layers:
    _repeat_: $layers
    _block_: GPSLayer
    dim: $dim
    dropout: $dropout
    local: {_block_: GatedGCN, dim: $dim, dropout: $dropout}
    attention: {_block_: SelfAttention, dim: $dim, heads: $heads, dropout: $attention_dropout}
  head: {_block_: MLPHead, dim: $dim, outputs: $data.outputs, level: $data.level, layers: $head_layers}

train: {epochs: 100, batch_size: 16, lr: 1e-3, weight_decay: 1e-5, warmup_epochs: 5}
