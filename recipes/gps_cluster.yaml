# GraphGPS on CLUSTER. Published: 78.016 +- 0.180 % balanced accuracy, 502,054 parameters.
#   python tools/train.py recipes/gps_cluster.yaml
extends: base/gps.yaml
vars: {dim: 48, heads: 8, layers: 16, eigenvectors: 10, encoding_dim: 16, dropout: 0.1}
data: {_block_: CLUSTER}
train: {lr: 5e-4, spectra_every: 1}
