# Fit the Fourier KAN filter, alone, to a known response on a grid image. The seed picks one of the 50 images.
#   zoo train grokformer_filter_fitting data.response=comb
#   zoo sweep filter_fitting        (every response with every kind of filter)
data: {_block_: GridImages, response: band_pass}
model:
  _block_: LayerStack
  layers:
    - {_block_: FourierKANFilter, orders: 2, frequencies: 8}
train: {epochs: 2000, patience: 100, optimizer: adam, lr: 0.01, schedule: constant, clip: null}
