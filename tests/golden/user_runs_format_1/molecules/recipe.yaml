format: 1
vars: {dim: 8, heads: 2, layers: 1, walk_steps: 12, dropout: 0.0, attention_dropout: 0, pooling: mean, head_layers: 1, k: 8,
  keep: 0.1, keep_edges: true, scale: true}
data:
  _block_: MoleculeCSV
  path: mine.csv
  targets: [y]
transforms:
- {_block_: RRWPTransform, steps: 12}
- {_block_: SpectralMetricTransform, k: 8, keep: 0.1, keep_edges: true}
model:
  _block_: GraphTransformer
  node_encoder: {_block_: RRWPNodeEncoder, features: 39, steps: 12, dim: 8}
  edge_encoder: {_block_: RRWPPairEncoder, features: 12, steps: 12, dim: 8}
  layers:
    _repeat_: 1
    _block_: SGALayer
    dropout: 0.0
    low:
      _block_: GRITAttention
      dim: 8
      heads: 2
      dropout: 0
      enhancer: {_block_: SGAEnhancer, metric: low, heads: 2, scale: true}
    high:
      _block_: GRITAttention
      dim: 8
      heads: 2
      dropout: 0
      enhancer: {_block_: SGAEnhancer, metric: high, heads: 2, scale: true}
  head: {_block_: MLPHead, dim: 8, outputs: 1, level: graph, pooling: mean, layers: 1}
train: {epochs: 3, batch_size: 32, optimizer: adamw, lr: 0.004, weight_decay: 0.2, schedule: cosine, warmup_epochs: 3, clip: 1.0,
  patience: null, stop_on: metric, precision: fp32, accumulate: 1, max_pairs: null, capture: true, norm_graphs: 512, spectra_every: null,
  seed: 0}
