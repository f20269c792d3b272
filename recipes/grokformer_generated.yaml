# GrokFormer with a hidden width, on a generated graph of any size. It needs no download.
#   zoo train grokformer_generated data.nodes=1000000 data.edges=10000000
extends: base/grokformer_wide.yaml
data: {_block_: GeneratedGraph, nodes: 5000, edges: 50000, features: 64}
