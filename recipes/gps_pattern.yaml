# GraphGPS on PATTERN. Published: 86.685 +- 0.059 % balanced accuracy, 337,201 parameters.
#   python tools/train.py recipes/gps_pattern.yaml
extends: base/gps.yaml
vars: {dim: 64, layers: 6, eigenvectors: 16, encoding_dim: 16}
data: {_block_: PATTERN}
train: {batch_size: 32, lr: 5e-4, spectra_every: 1}
