extends: sga_mnist_quick
set:
  model.layers.low.enhancer: {_block_: examples.new_enhancer.DistanceBias, steps: $walk_steps, heads: $heads, mask: low_mask}
  model.layers.high.enhancer: {_block_: examples.new_enhancer.DistanceBias, steps: $walk_steps, heads: $heads, mask: high_mask}
