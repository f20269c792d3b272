# The GCN yardstick on the datasets and splits of grokformer_nodes.yaml.
#   zoo sweep gcn_nodes
recipes: {gcn: ../gcn_cora.yaml}
values:
  data._block_:
    [Cora, Citeseer, Pubmed, Photo, Physics, Chameleon, Squirrel, Actor, Texas, ChameleonFiltered, SquirrelFiltered]
  data.split: [paper, random]
seeds: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]
