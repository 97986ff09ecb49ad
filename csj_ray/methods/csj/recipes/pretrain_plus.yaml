description: As `pretrain`, with the two tasks of `small_plus`; untested at this size
defaults: [pretrain, parts/plus, _self_]
