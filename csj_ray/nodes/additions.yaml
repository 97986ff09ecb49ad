# What this folder adds to the scales, and to other folders' recipes.
scale/toy: # seconds a node, on the generated toy set
  data: {dataset: toy, root: null, annotations: null}
  clip: {frames: 8, stride: 2, size: 32, short_side: 36, stretch_to: null}
  model: {width: 8}
  compute: {threads: 1} # a second gains little, and stalls the first on a busy machine
  train: {max_steps: 20, batch: 8, micro_batch: 4, lr: 2.0e-3, workers: 1}
  monitor: {videos: 64}
scale/small: # minutes a node on a CPU, for a dataset of about a thousand videos
  clip: {frames: 8, size: 56, short_side: 64, stretch_to: null}
  model: {depth: 10, width: 16}
  train: {max_steps: 4500, batch: 8, micro_batch: 4, lr: 1.0e-3, workers: 1}
  monitor: {videos: 512, every_steps: 500}
additions/demo: {}
