# Dolan and Li's study of weight spectra, cut to about 13 minutes of one core. It needs no download.
#   python tools/train.py recipes/gps_cluster_study.yaml
# The paper takes 62,500 steps and this takes 2,000, so the rate is raised to keep rate * sqrt(steps) about the same.
extends: gps_cluster.yaml
data: {_block_: CLUSTERGenerated, limit: 1600}
train: {epochs: 10, batch_size: 8, lr: 2.5e-3, warmup_epochs: 1}
