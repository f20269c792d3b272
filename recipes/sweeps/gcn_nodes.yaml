# The GCN yardstick on the datasets and splits of grokformer_nodes.yaml.
#   zoo sweep gcn_nodes
recipes: {gcn: ../gcn_cora.yaml}
values:
  data._block_:
    [Cora, Citeseer, Pubmed, Photo, Physics, Chameleon, Squirrel, Actor, Texas, ChameleonFiltered, SquirrelFiltered]
  data.split: [paper, random]
seeds: [10, 11, 12, 13, 14, 15, 16, 17, 18, 19]
