# Table 6 of the SGA-Former paper: the order k of the spectral filters on MNIST.
#   python tools/sweep.py recipes/sweeps/mnist_k.yaml
base: ../sga_mnist.yaml
values:
  vars.k: [2, 4, 6, 8, 16, 24, 32]
seeds: [0, 1, 2, 3]
paper: {full: 0.9858}
