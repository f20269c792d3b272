# GrokFormer on Cora, with Specformer's encoding as its filter.
#   zoo train grokformer_specformer
extends: ../grokformer_cora.yaml
set: {model.layers.filter: {_block_: SpecformerFilter, frequencies: $frequencies}}
