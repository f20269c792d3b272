# Table 6 of the SGA-Former paper: the order k of the spectral filters on CIFAR10.
#   python tools/sweep.py recipes/sweeps/cifar10_k.yaml
base: ../sga_cifar10.yaml
values:
  vars.k: [2, 4, 6, 8, 16, 24, 32]
seeds: [0, 1, 2, 3]
paper: {full: 0.7743}
