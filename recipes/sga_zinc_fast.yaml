# SGA-Former on ZINC, tuned for an hour on 2 cores.
#   python tools/train.py recipes/sga_zinc_fast.yaml
# Unlike the paper's: graphs and targets come from SMILES; the model is half as wide and has fewer layers; the metrics look
# 8 steps far and keep fewer pairs, but every bond; the head is wide; Muon trains it, in small batches.
extends: sga_zinc.yaml
vars: {dim: 32, layers: 8, k: 8, keep: 0.3, keep_edges: true}
data: {_block_: ZINCFromSmiles}
model:
  head: {_block_: WideHead, dim: $dim, outputs: $data.outputs, level: $data.level, pooling: $pooling, hidden: 64, norm: null}
train: {epochs: 330, batch_size: 64, optimizer: muon, lr: 2e-3, weight_decay: 0.05, warmup_epochs: 2, ema: 0.998}
