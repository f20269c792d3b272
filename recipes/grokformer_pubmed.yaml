# GrokFormer on Pubmed. The paper reports 91.39 ± 0.51% accuracy.
#   zoo train grokformer_pubmed --seeds 0 1 2 3 4 5 6 7 8 9
# Changed from the official settings (in brackets), for shorter runs: frequencies (8), hidden (128), lr (0.01) and
# weight_decay (5e-4).
extends: base/grokformer.yaml
vars:
  layers: 2
  orders: 2
  frequencies: 4
  heads: 1
  hidden: 64
  feature_dropout: 0.3
  filter_dropout: 0
  dropout: 0.4
data: {_block_: Pubmed, split: paper}
train: {lr: 0.02, weight_decay: 1e-4}
