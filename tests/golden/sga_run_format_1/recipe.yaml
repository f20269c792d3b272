format: 1
vars: {dim: 4, heads: 2, layers: 2, walk_steps: 3, dropout: 0.0, attention_dropout: 0, pooling: mean, head_layers: 1, k: 2,
  keep: 0.3, keep_edges: false, scale: true}
data: {_block_: tests.toys.Paths}
transforms:
- {_block_: RRWPTransform, steps: 3}
- {_block_: SpectralMetricTransform, k: 2, keep: 0.3, keep_edges: false}
model:
  _block_: GraphTransformer
  node_encoder: {_block_: RRWPNodeEncoder, features: 2, steps: 3, dim: 4}
  edge_encoder: {_block_: RRWPPairEncoder, features: 0, steps: 3, dim: 4}
  layers:
    _repeat_: 2
    _block_: SGALayer
    dropout: 0.0
    low:
      _block_: GRITAttention
      dim: 4
      heads: 2
      dropout: 0
      enhancer: {_block_: SGAEnhancer, metric: low, heads: 2, scale: true}
    high:
      _block_: GRITAttention
      dim: 4
      heads: 2
      dropout: 0
      enhancer: {_block_: SGAEnhancer, metric: high, heads: 2, scale: true}
  head: {_block_: MLPHead, dim: 4, outputs: 2, level: graph, pooling: mean, layers: 1}
train: {epochs: 4, batch_size: 8, optimizer: adamw, lr: 0.01, weight_decay: 4.0e-05, schedule: cosine, warmup_epochs: 1, clip: 1.0,
  patience: null, stop_on: metric, precision: fp32, accumulate: 1, max_pairs: null, capture: true, norm_graphs: 512, spectra_every: null,
  seed: 0}
