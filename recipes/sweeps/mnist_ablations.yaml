# Table 4 of the SGA-Former paper: the full model and five ablations on MNIST.
#   python tools/sweep.py recipes/sweeps/mnist_ablations.yaml
base: ../sga_mnist.yaml
recipes:
  no_enhancer: ../ablations/mnist_no_enhancer.yaml
  no_pruner: ../ablations/mnist_no_pruner.yaml
  no_scaler: ../ablations/mnist_no_scaler.yaml
  no_low: ../ablations/mnist_no_low.yaml
  no_high: ../ablations/mnist_no_high.yaml
seeds: [0, 1, 2, 3]
paper:
  full: 0.9858
  no_enhancer: 0.9811
  no_pruner: 0.9823
  no_scaler: 0.9838
  no_low: 0.9813
  no_high: 0.9834
