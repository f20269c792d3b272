# SGA-Former on CIFAR10 without the high-pass branch and its pairs.
# Published test accuracy (Table 4): 77.01 +- 0.321.
extends: ../sga_cifar10.yaml
set: {model.layers.high: null, transforms.1.keep: [$keep, 0]}
