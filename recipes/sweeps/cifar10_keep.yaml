# Table 5 of the SGA-Former paper: the keeping rate alpha for each single branch on CIFAR10.
#   python tools/sweep.py recipes/sweeps/cifar10_keep.yaml
base: ../sga_cifar10.yaml
recipes:
  low_only: ../ablations/cifar10_no_high.yaml
  high_only: ../ablations/cifar10_no_low.yaml
values:
  vars.keep: [0.05, 0.2, 0.4, 0.6, 0.8, 0.9, 1.0]
seeds: [0, 1, 2, 3]
paper: {full: 0.7743}
