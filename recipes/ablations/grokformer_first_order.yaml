# GrokFormer on Cora, with a Fourier series of the first order of the spectrum alone.
#   zoo train grokformer_first_order
extends: ../grokformer_cora.yaml
vars: {orders: 1}
