# GrokFormer beside a GIN on five TU datasets, with ten folds each.
#   zoo sweep tu
recipes:
  gin: ../gin_tu.yaml
  grokformer: ../grokformer_tu.yaml
values:
  data.name: [MUTAG, PTC_MR, PROTEINS, IMDB-BINARY, IMDB-MULTI]
