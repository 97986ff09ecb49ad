# csj run experiments/few_labels_csj.yaml data.root=UCF101
description: As few_labels.yaml, where the inflated ResNet-18 learns by CSJ with our two tasks
defaults: [parts/plus, _self_]
weights: hf:timm/resnet18.tv_in1k
labels_per_class: 5
clip: {frames: 2, stride: 32, size: 96, short_side: 108}
csj: {piece: [1, 16, 16]}
train:
  {max_steps: 100, batch: 16, micro_batch: 16, optimizer: adamw, lr: 3.0e-4, weight_decay: 0.05,
   warmup_steps: 10}
finetune: {max_steps: 40, batch: 16, micro_batch: 16, lr: 1.0e-3, backbone_lr_factor: 0.1, crops: 1}
retrieval: {clips: 2}
monitor: {videos: 0}
nodes:
  csj: {kind: pretrain, set: {clip.frames: 6, clip.stride: 8}}
  retrieval_csj: {kind: retrieval, parents: [csj], set: {clip.frames: 2, clip.stride: 32}}
  finetune_csj: {kind: finetune, parents: [csj], set: {clip.frames: 2, clip.stride: 32}}
  report: {kind: report}
