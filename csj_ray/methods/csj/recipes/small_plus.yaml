description: As `small`, in the same time, with two tasks of ours that learn better features
defaults: [small, parts/plus, _self_]
train: {max_steps: 2750, batch: 32, lr: 3.0e-3}
