# The small SGA-Former of sga_molecules.yaml, for your own graphs in a dgl.data.CSVDataset folder.
#   python tools/train.py recipes/sga_graphs.yaml data.path=my_graphs "data.targets=[label]"
extends: sga_molecules.yaml
data: {_block_: GraphCSV}
