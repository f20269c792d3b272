# SGA-Former on MNIST without the scaler: the metrics only prune.
# Published test accuracy (Table 4): 98.38 +- 0.091.
extends: ../sga_mnist.yaml
vars: {scale: false}
