# GrokFormer on Cora, without its attention.
#   zoo train grokformer_no_attention
extends: ../grokformer_cora.yaml
set: {model.layers.attention: null}
