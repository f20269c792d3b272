# GrokFormer on Chameleon without its duplicate nodes. The paper has no result for it.
#   zoo train grokformer_chameleon_filtered --seeds 0 1 2 3 4 5 6 7 8 9
extends: grokformer_chameleon.yaml
data: {_block_: ChameleonFiltered, split: paper}
