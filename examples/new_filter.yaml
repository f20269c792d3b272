extends: grokformer_generated
set:
  model.layers.filter: {_block_: examples.new_filter.HeatFilter}
