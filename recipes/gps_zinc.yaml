# GraphGPS on ZINC. Published: 0.070 +- 0.004 MAE, 423,717 parameters.
#   python tools/train.py recipes/gps_zinc.yaml
extends: base/gps.yaml
drop: [vars.eigenvectors, vars.head_layers]
vars: {dim: 64, layers: 10, walk_steps: 20, encoding_dim: 28}
transforms:
  - {_block_: RandomWalkTransform, steps: $walk_steps}
model:
  node_encoder:
    _block_: RandomWalkEncoder
    features: $data.node_features
    dim: $dim
    encoding_dim: $encoding_dim
    steps: $walk_steps
  layers:
    local: {_block_: GINE, dim: $dim, dropout: $dropout}
  head: {_block_: HalvingHead, dim: $dim, outputs: $data.outputs, level: $data.level}
data: {_block_: ZINC, all_atom_types: true}
train: {epochs: 2000, batch_size: 32, warmup_epochs: 50}
