# GrokFormer on the node benchmarks, on the paper's split and on a random one.
#   zoo sweep grokformer_nodes
recipes:
  cora: ../grokformer_cora.yaml
  citeseer: ../grokformer_citeseer.yaml
  pubmed: ../grokformer_pubmed.yaml
  photo: ../grokformer_photo.yaml
  physics: ../grokformer_physics.yaml
  chameleon: ../grokformer_chameleon.yaml
  squirrel: ../grokformer_squirrel.yaml
  actor: ../grokformer_actor.yaml
  texas: ../grokformer_texas.yaml
  chameleon_filtered: ../grokformer_chameleon_filtered.yaml
  squirrel_filtered: ../grokformer_squirrel_filtered.yaml
values:
  data.split: [paper, random]
seeds: [10, 11, 12, 13, 14, 15, 16, 17, 18, 19]  # the recipes were tuned on lower ones
