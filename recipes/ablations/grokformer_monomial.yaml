# GrokFormer on Cora, with the polynomial filter of GPR-GNN.
#   zoo train grokformer_monomial
extends: ../grokformer_cora.yaml
set: {model.layers.filter: {_block_: MonomialFilter}}
