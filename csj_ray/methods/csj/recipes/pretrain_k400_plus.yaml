description: As `pretrain_k400`, with the two tasks of `small_plus`; untested at this size (8 GPUs)
defaults: [pretrain_k400, parts/plus, _self_]
train: {workers: 8} # the batch of 256 is eight micro-batches
