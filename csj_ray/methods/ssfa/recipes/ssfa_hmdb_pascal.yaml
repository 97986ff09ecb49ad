description: SSFA from HMDB51 to VOC actions; set data.root, datasets.stills.root and datasets.cifar100.root
defaults: [parts/ssfa, parts/ssfa_transfer, parts/ssfa_figures, _self_]
ssfa: {epochs: 100, pretrained_rate: 0}
