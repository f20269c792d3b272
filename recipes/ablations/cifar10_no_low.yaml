# SGA-Former on CIFAR10 without the low-pass branch and its pairs.
# Published test accuracy (Table 4): 76.51 +- 0.326.
extends: ../sga_cifar10.yaml
set: {model.layers.low: null, transforms.1.keep: [0, $keep]}
