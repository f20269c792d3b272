# Table 4 of the SGA-Former paper: the full model and five ablations on CIFAR10.
#   python tools/sweep.py recipes/sweeps/cifar10_ablations.yaml
base: ../sga_cifar10.yaml
recipes:
  no_enhancer: ../ablations/cifar10_no_enhancer.yaml
  no_pruner: ../ablations/cifar10_no_pruner.yaml
  no_scaler: ../ablations/cifar10_no_scaler.yaml
  no_low: ../ablations/cifar10_no_low.yaml
  no_high: ../ablations/cifar10_no_high.yaml
seeds: [0, 1, 2, 3]
paper:
  full: 0.7743
  no_enhancer: 0.7647
  no_pruner: 0.7701
  no_scaler: 0.7688
  no_low: 0.7651
  no_high: 0.7701
