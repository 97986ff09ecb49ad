description: CSJ with R2D3D-18 on your own videos, labelled or not
nodes:
  cache: {kind: cache}
  pretrain: {kind: pretrain, parents: [cache]}
