# GrokFormer on Cora, with the filter of ChebNet.
#   zoo train grokformer_chebyshev
extends: ../grokformer_cora.yaml
set: {model.layers.filter: {_block_: ChebyshevFilter}}
