description: Fine-tuning on each official split of UCF101 or HMDB51, and the mean of the three
nodes:
  cache1: {kind: cache, set: {data.split: 1}}
  split1: {kind: finetune, parents: [cache1]}
  cache2: {kind: cache, set: {data.split: 2}}
  split2: {kind: finetune, parents: [cache2]}
  cache3: {kind: cache, set: {data.split: 3}}
  split3: {kind: finetune, parents: [cache3]}
  mean: {kind: mean, parents: [split1, split2, split3]}
