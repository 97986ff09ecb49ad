description: SSFA from KITTI to SUN397; set data.root, datasets.stills.root and datasets.cifar100.root
defaults: [parts/ssfa, parts/ssfa_transfer, _self_]
images: {grey: true, aspect: null}
ssfa:
  epochs: 5000 # of about a hundred drives
  pretrained_rate: 0.1
  mining: {window: 20}
  completion: {per_video: 10}
nodes:
  stills: {set: {images.aspect: 3.312}} # KITTI's 1242 x 375
