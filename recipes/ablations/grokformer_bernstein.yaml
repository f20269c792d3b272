# GrokFormer on Cora, with the filter of BernNet.
#   zoo train grokformer_bernstein
extends: ../grokformer_cora.yaml
set: {model.layers.filter: {_block_: BernsteinFilter}}
