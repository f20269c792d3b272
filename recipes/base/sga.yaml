# SGA-Former: GRIT with two attentions in each layer, guided by a low-pass and a high-pass metric.
extends: grit.yaml

vars:
  k: 18
  keep: 0.3
  keep_edges: false
  scale: true

transforms:
  - {_block_: RRWPTransform, steps: $walk_steps}
  - {_block_: SpectralMetricTransform, k: $k, keep: $keep, keep_edges: $keep_edges}

model:
  layers:
    _repeat_: $layers
    _block_: SGALayer
    dropout: $dropout
    low:
      _block_: GRITAttention
      dim: $dim
      heads: $heads
      dropout: $attention_dropout
      enhancer: {_block_: SGAEnhancer, metric: low, heads: $heads, scale: $scale}
    high:
      _block_: GRITAttention
      dim: $dim
      heads: $heads
      dropout: $attention_dropout
      enhancer: {_block_: SGAEnhancer, metric: high, heads: $heads, scale: $scale}
