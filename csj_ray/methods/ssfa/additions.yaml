# What this folder adds to the scales, and to other folders' recipes.
scale/toy:
  images: {fps: 15.0}
  ssfa: {max_steps: 20, batch: 4, micro_batch: 4, mining: {window: 2}, completion: {queries: 50, candidates: 200}}
scale/small:
  ssfa: {max_steps: 600, batch: 8, micro_batch: 8, mining: {window: 5}, completion: {queries: 1000, candidates: 5000}}
