description: The paper's pretraining of R2D3D-18 on Kinetics-400 (32 GPUs)
defaults: [parts/paper, _self_]
nodes:
  cache: {kind: cache}
  pretrain: {kind: pretrain, parents: [cache]}
