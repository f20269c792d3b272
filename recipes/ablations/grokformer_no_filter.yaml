# GrokFormer on Cora, without its filter.
#   zoo train grokformer_no_filter
extends: ../grokformer_cora.yaml
set: {model.layers.filter: null}
