# GrokFormer for the nodes of your own graph: a dgl.data.CSVDataset folder, or a file from dgl.save_graphs.
#   zoo train grokformer_custom data.path=my_graph --out runs/mine
#   zoo predict runs/mine my_graph --out predictions.csv
extends: base/grokformer_wide.yaml
# A bag of words gets dropout. In a table, every column may be needed.
vars: {feature_dropout: $data.dropout, filter_dropout: $data.dropout, dropout: $data.dropout}
data: {_block_: CustomGraph}
train: {weight_decay: 5e-4}
