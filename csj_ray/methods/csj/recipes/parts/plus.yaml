# @package _global_
# What we add to the paper's method.
csj:
  tasks: [lccd, cspc, clsc, ccmr, match, contrast]
  adaptive_weights: false
  jitter: {per_frame: false}
  contrast: {puzzle_share: 0.125}
train: {micro_batch: 32, weight_decay: 1.0e-5}
