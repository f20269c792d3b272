vars: {dim: 8, dropout: 0.1}
data: {_block_: tests.toys.Paths}
model:
  _block_: tests.toys.Pool
  features: $data.node_features
  outputs: $data.outputs
  dim: $dim
  dropout: $dropout
train: {epochs: 6, batch_size: 8, lr: 3e-2, warmup_epochs: 1}
