extends: sga_mnist_quick
set:
  model.layers.high: {_block_: examples.new_attention.BiasedAttention, dim: $dim, heads: $heads}
