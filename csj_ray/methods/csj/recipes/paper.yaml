description: Every experiment of the paper; it needs UCF101, HMDB51, Kinetics-400 and Breakfast
defaults: [table1, table2, ablations, additions/paper, _self_]
