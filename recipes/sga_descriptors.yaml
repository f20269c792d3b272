# Pretrain an SGA-Former on descriptors that RDKit computes, so that it needs no measurements.
#   python tools/train.py recipes/sga_descriptors.yaml
extends: base/sga.yaml
vars: {dim: 64, heads: 4, layers: 4, walk_steps: 12, k: 8, keep: 0.1, keep_edges: true, attention_dropout: 0, pooling: mean}
data: {_block_: MoleculeDescriptors}
model:
  head: {_block_: WideHead, dim: $dim, outputs: $data.outputs, level: $data.level, pooling: $pooling}
drop: vars.head_layers
train: {epochs: 4, batch_size: 64, optimizer: muon, lr: 3e-3, weight_decay: 0.02, warmup_epochs: 0.3, loss: huber, metrics: [r2]}
