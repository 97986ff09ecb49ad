description: A quick R2D3D-18, inflated from a ResNet, learns DINOv2's features on your own videos
method: distil
weights: hf:timm/resnet18.tv_in1k
distil: {teacher: "hf:facebook/dinov2-small"}
train:
  {batch: 32, micro_batch: 32, optimizer: adamw, lr: 3.0e-4, weight_decay: 0.05, warmup_steps: 50}
clip: {frames: 4, stride: 8, size: 96, short_side: 108}
nodes:
  cache: {kind: cache}
  pretrain: {kind: pretrain, parents: [cache]}
  retrieval: {kind: retrieval, parents: [pretrain], needs_labels: true}
  report: {kind: report}
