# GraphGPS on CIFAR10 superpixels. Published: 72.298 +- 0.356 % accuracy, 112,726 parameters.
#   python tools/train.py recipes/gps_cifar10.yaml
extends: base/gps.yaml
vars: {head_layers: 2}
data: {_block_: CIFAR10Superpixels}
train: {spectra_every: 1}
