# SGA-Former on CIFAR10 without the scaler: the metrics only prune.
# Published test accuracy (Table 4): 76.88 +- 0.295.
extends: ../sga_cifar10.yaml
vars: {scale: false}
