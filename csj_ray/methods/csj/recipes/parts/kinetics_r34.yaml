# @package _global_
# R2D3D-34, pretrained at 224 pixels on `datasets.kinetics`.
defaults: [paper, _self_]
nodes:
  cache_k400_224:
    kind: cache
    set:
      data: ${datasets.kinetics}
      clip: {size: 224, short_side: 256, stretch_to: 342}
  pretrain_k400_r34:
    kind: pretrain
    parents: [cache_k400_224]
    set: {model.depth: 34, csj.piece: [1, 8, 8]}
