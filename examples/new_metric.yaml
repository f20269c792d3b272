extends: sga_mnist_quick
transforms:
  - {_block_: RRWPTransform, steps: $walk_steps}
  - {_block_: SpectralMetricTransform, k: $k, keep: [$keep, 0]}
  - {_block_: examples.new_metric.Jaccard, keep: $keep}
set: {model.layers.high.enhancer.metric: jaccard}
