# The two-layer GraphGPS of Dolan and Li's Table 3. They report 71 % accuracy, against 72 % with three layers.
#   python tools/train.py recipes/gps_cifar10_two_layers.yaml
extends: gps_cifar10.yaml
vars: {layers: 2}
