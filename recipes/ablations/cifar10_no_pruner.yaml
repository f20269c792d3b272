# SGA-Former on CIFAR10 without the pruner: every pair is kept.
# Published test accuracy (Table 4): 77.01 +- 0.321.
extends: ../sga_cifar10.yaml
vars: {keep: 1.0}
