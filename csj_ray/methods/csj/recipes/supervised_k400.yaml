description: Supervised R3D-34 on Kinetics-400, the upper bound of the paper's Table 1 (8 GPUs)
defaults: [parts/paper, _self_]
model: {depth: 34, frame_stages: 0}
clip: {size: 224, short_side: 256, stretch_to: 342}
# The paper gives no schedule for it: this is its fine-tuning, for as many epochs as pretraining.
finetune: {epochs: 100, micro_batch: 16, workers: 8}
nodes:
  cache: {kind: cache}
  supervised: {kind: finetune, parents: [cache]}
