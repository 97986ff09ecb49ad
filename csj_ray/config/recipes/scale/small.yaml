# @package _global_
# Minutes a node on a CPU, for a dataset of about a thousand videos.
clip: {frames: 8, size: 56, short_side: 64, stretch_to: null}
model: {depth: 10, width: 16}
csj: {piece: [1, 2, 2]}
train: {max_steps: 4500, batch: 8, micro_batch: 4, lr: 1.0e-3, workers: 1}
monitor: {videos: 512, every_steps: 500}
finetune: {max_steps: 800, batch: 16, micro_batch: 16, workers: null}
probe: {max_steps: 400, batch: 32, micro_batch: 32, workers: null}
segmentation:
  data: {dataset: toy, root: null, annotations: null}
  max_steps: 1000
  lr: 5.0e-3
  fps: 7.5
  tcn: {stages: 2, layers: 4, channels: 32}
  tuning: {max_steps: 300, clips: 32, lr: 1.0e-3}
ssfa: {max_steps: 600, batch: 8, micro_batch: 8, mining: {window: 5}, completion: {queries: 1000, candidates: 5000}}
