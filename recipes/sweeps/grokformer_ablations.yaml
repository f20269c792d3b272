# GrokFormer without either half, and with the filters that its paper names as special cases of its own.
#   zoo sweep grokformer_ablations --base grokformer_chameleon
base: ../grokformer_cora.yaml
recipes:
  no_attention: ../ablations/grokformer_no_attention.yaml
  no_filter: ../ablations/grokformer_no_filter.yaml
  first_order: ../ablations/grokformer_first_order.yaml
  monomial: ../ablations/grokformer_monomial.yaml
  chebyshev: ../ablations/grokformer_chebyshev.yaml
  bernstein: ../ablations/grokformer_bernstein.yaml
  specformer: ../ablations/grokformer_specformer.yaml
seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
paper: {full: 0.8957}
