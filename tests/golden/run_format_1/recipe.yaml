format: 1
vars: {dim: 8, dropout: 0}
data: {_block_: tests.toys.Paths}
transforms: []
model: {_block_: tests.toys.Pool, features: 2, outputs: 2, dim: 8, dropout: 0}
train: {epochs: 6, batch_size: 8, optimizer: adamw, lr: 0.03, weight_decay: 0.0, schedule: cosine, warmup_epochs: 1, clip: 1.0,
  patience: null, stop_on: metric, precision: fp32, accumulate: 1, max_pairs: null, capture: true, norm_graphs: 512, spectra_every: null,
  seed: 0}
