# A small SGA-Former for your own molecules. The task comes from the label columns; see docs/your-data.md.
#   python tools/train.py recipes/sga_molecules.yaml data.path=mine.csv data.smiles=smiles "data.targets=[logS]"
extends: base/sga.yaml
vars:
  dim: 64
  heads: 4
  layers: 3
  walk_steps: 12
  k: 8
  keep: 0.3
  keep_edges: true  # pruning alone would drop some bonds
  attention_dropout: 0.2
  pooling: sum
  head_layers: 1
data: {_block_: MoleculeCSV}
train: {epochs: 60, batch_size: 32, lr: 2e-3, weight_decay: 1e-2, warmup_epochs: 3}
