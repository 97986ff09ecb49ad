description: Fine-tuning and the ten-crop test on a labelled set, from weights=FILE or random weights
nodes:
  cache: {kind: cache}
  finetune: {kind: finetune, parents: [cache]}
