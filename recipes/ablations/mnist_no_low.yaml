# SGA-Former on MNIST without the low-pass branch and its pairs.
# Published test accuracy (Table 4): 98.13 +- 0.132.
extends: ../sga_mnist.yaml
set: {model.layers.low: null, transforms.1.keep: [0, $keep]}
