# GrokFormer's orders K and frequencies M.
#   zoo sweep grokformer_k_m --base grokformer_chameleon
base: ../grokformer_cora.yaml
values:
  vars.orders: [1, 2, 3, 4, 5, 6]
  vars.frequencies: [4, 8, 16, 32]
seeds: [0, 1, 2, 3, 4]
