# csj run experiments/few_labels.yaml data.root=UCF101 distil.teacher=runs/adapt/nodes/frozen-KEY
description: An inflated ResNet-18, before and after a short distillation, with five labels a class
weights: hf:timm/resnet18.tv_in1k
labels_per_class: 5
method: distil
clip: {frames: 2, stride: 32, size: 96, short_side: 108}
distil: {clips: 2}
train:
  {max_steps: 150, batch: 32, micro_batch: 32, optimizer: adamw, lr: 3.0e-4, weight_decay: 0.05,
   warmup_steps: 10}
finetune: {max_steps: 40, batch: 16, micro_batch: 16, lr: 1.0e-3, backbone_lr_factor: 0.1, crops: 1}
retrieval: {clips: 2}
monitor: {videos: 0}
nodes:
  distil: {kind: pretrain}
  retrieval_distilled: {kind: retrieval, parents: [distil]}
  finetune_distilled: {kind: finetune, parents: [distil]}
  retrieval_inflated: {kind: retrieval, set: {seed: 0}}
  finetune_inflated: {kind: finetune}
  report: {kind: report}
