# GraphGPS on Peptides-func, in its official configuration. Published: 0.6535 +- 0.0041 average precision.
#   python tools/train.py recipes/gps_peptides_func.yaml
extends: base/gps.yaml
vars: {dim: 96, layers: 4, eigenvectors: 10, encoding_dim: 16, head_layers: 1}
data: {_block_: PeptidesFunc}
train: {epochs: 200, batch_size: 128, lr: 3e-4, weight_decay: 0, warmup_epochs: 10}
