# A small SGA-Former for your own molecules. The task comes from the label columns; see docs/your-data.md.
#   python tools/train.py recipes/sga_molecules.yaml data.path=mine.csv data.smiles=smiles "data.targets=[logS]"
extends: base/sga.yaml
vars:
  dim: 32
  heads: 4
  layers: 4
  walk_steps: 12
  k: 8
  keep: 0.1
  keep_edges: true  # pruning alone would drop some bonds
  attention_dropout: 0.2
  pooling: mean
  head_layers: 1
data: {_block_: MoleculeCSV}
train: {epochs: 50, batch_size: 32, lr: 4e-3, weight_decay: 0.2, warmup_epochs: 3, cpu_memory: 1.5}
