# What this folder adds to the scales, and to other folders' recipes.
scale/toy:
  retrieval: {clips: 3}
