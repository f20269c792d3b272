# The quick recipe with a head of your own. From the root of the checkout:
#   python tools/train.py examples/new_block.yaml
extends: sga_mnist_quick
model:
  head: {_block_: examples.new_block.MaxPoolHead, dim: $dim, outputs: $data.outputs}
