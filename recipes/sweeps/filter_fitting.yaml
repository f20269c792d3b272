# Five responses on the grid images, each fitted by five kinds of filter. The seed picks the image; there are 50.
#   zoo sweep filter_fitting
recipes: {fit: ../grokformer_filter_fitting.yaml}
values:
  data.response: [low_pass, high_pass, band_pass, band_reject, comb]
  model.layers.0._block_: [FourierKANFilter, MonomialFilter, ChebyshevFilter, BernsteinFilter, SpecformerFilter]
seeds: [0]
