# SGA-Former on MNIST without the pruner: every pair is kept.
# Published test accuracy (Table 4): 98.23 +- 0.121.
extends: ../sga_mnist.yaml
vars: {keep: 1.0}
