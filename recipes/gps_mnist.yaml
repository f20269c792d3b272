# GraphGPS on MNIST superpixels. Published: 98.051 +- 0.126 % accuracy, 115,394 parameters.
#   python tools/train.py recipes/gps_mnist.yaml
extends: base/gps.yaml
data: {_block_: MNISTSuperpixels}
