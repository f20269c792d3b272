# GRIT (Ma et al., 2023). A recipe that extends this one adds `data`, its sizes and its schedule.
vars:
  dim: 64
  heads: 4
  layers: 3
  walk_steps: 18
  dropout: 0.0
  attention_dropout: 0.2
  pooling: mean
  head_layers: 3

transforms:
  - {_block_: RRWPTransform, steps: $walk_steps}

model:
  _block_: GraphTransformer
  node_encoder: {_block_: RRWPNodeEncoder, features: $data.node_features, steps: $walk_steps, dim: $dim}
  edge_encoder: {_block_: RRWPPairEncoder, features: $data.edge_features, steps: $walk_steps, dim: $dim}
  layers:
    _repeat_: $layers
    _block_: GRITLayer
    dropout: $dropout
    attention: {_block_: GRITAttention, dim: $dim, heads: $heads, dropout: $attention_dropout}
  head: {_block_: MLPHead, dim: $dim, outputs: $data.outputs, level: $data.level, pooling: $pooling, layers: $head_layers}
