# What this folder adds to the scales, and to other folders' recipes.
scale/toy:
  finetune: {max_steps: 40, batch: 16, micro_batch: 8, lr: 3.0e-3, workers: null}
  probe: {max_steps: 20, batch: 16, micro_batch: 8, workers: null}
scale/small:
  finetune: {max_steps: 800, batch: 16, micro_batch: 16, workers: null}
  probe: {max_steps: 400, batch: 32, micro_batch: 32, workers: null}
