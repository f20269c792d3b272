# SGA-Former on MNIST without the high-pass branch and its pairs.
# Published test accuracy (Table 4): 98.34 +- 0.109.
extends: ../sga_mnist.yaml
set: {model.layers.high: null, transforms.1.keep: [$keep, 0]}
