# What this folder adds to the scales, and to other folders' recipes.
scale/toy:
  segmentation: &toy
    data: {dataset: toy, root: null, annotations: null}
    max_steps: 60
    lr: 5.0e-3
    fps: 7.5
    tcn: {stages: 2, layers: 4, channels: 32}
    tuning: {max_steps: 20, clips: 32, lr: 1.5e-3}
scale/small:
  segmentation:
    <<: *toy
    max_steps: 1000
    tuning: {max_steps: 300, clips: 32, lr: 1.0e-3}
additions/demo:
  segmentation: {max_steps: 600}
  nodes:
    segmentation: {kind: segmentation, parents: [finetune]}
additions/paper:
  defaults: [/segmentation, _self_]
