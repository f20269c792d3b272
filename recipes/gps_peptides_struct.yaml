# GraphGPS on Peptides-struct, in its official configuration. Published: 0.2500 +- 0.0012 MAE.
#   python tools/train.py recipes/gps_peptides_struct.yaml
extends: gps_peptides_func.yaml
data: {_block_: PeptidesStruct}
