description: The best encoder for your own videos, with many, few or no labels, within a budget
weights: hf:facebook/dinov2-small
method: temporal
keep_validation_unseen: true
train: {batch: 32, micro_batch: 32, optimizer: adamw, lr: 3.0e-3, weight_decay: 0.05, warmup_steps: 10}
monitor: {videos: 0}
probe: {micro_batch: 512}
nodes:
  frozen: {kind: frozen}
  temporal: {kind: pretrain, parents: [frozen]}
  encoder: {kind: choose, parents: [frozen, temporal]}
  retrieval: {kind: retrieval, parents: [encoder], needs_labels: true}
  probe: {kind: probe, parents: [encoder], needs_labels: true}
  report: {kind: report}
