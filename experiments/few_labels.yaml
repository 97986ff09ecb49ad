# csj run experiments/few_labels.yaml data.root=UCF101 seed=0,1,2
description: An inflated ResNet-18, before and after pretraining, with five labels of each class
weights: hf:timm/resnet18.tv_in1k
labels_per_class: 5
clip: {frames: 4, stride: 8, size: 96, short_side: 108}
distil: {teacher: "hf:facebook/dinov2-small"}
csj:
  tasks: [lccd, cspc, clsc, ccmr, match, contrast]
  adaptive_weights: false
  jitter: {per_frame: false}
  contrast: {puzzle_share: 0.125}
train:
  {max_steps: 1500, batch: 32, micro_batch: 32, optimizer: adamw, lr: 3.0e-4, weight_decay: 0.05,
   warmup_steps: 50}
finetune: {max_steps: 200, batch: 32, micro_batch: 32, lr: 1.0e-4, crops: 1}
monitor: {videos: 0}
nodes:
  cache: {kind: cache}
  distil: {kind: pretrain, parents: [cache], set: {method: distil}}
  csj: {kind: pretrain, parents: [cache]}
  retrieval_inflated: {kind: retrieval, parents: [cache]}
  retrieval_distil: {kind: retrieval, parents: [distil]}
  retrieval_csj: {kind: retrieval, parents: [csj]}
  finetune_inflated: {kind: finetune, parents: [cache]}
  finetune_distil: {kind: finetune, parents: [distil]}
  finetune_csj: {kind: finetune, parents: [csj]}
  report: {kind: report}
