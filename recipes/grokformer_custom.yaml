# GrokFormer for the nodes of your own graph: a dgl.data.CSVDataset folder, or a file from dgl.save_graphs.
#   zoo train grokformer_custom data.path=my_graph --out runs/mine
#   zoo predict runs/mine my_graph --out predictions.csv
extends: base/grokformer_wide.yaml
data: {_block_: CustomGraph}
