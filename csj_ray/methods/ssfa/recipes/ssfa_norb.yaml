description: SSFA on small NORB, with poses as the sequence
defaults: [parts/ssfa, _self_]
images: {size: 96, grey: true}
ssfa:
  network: norb
  epochs: 150
  scored_stills: 9 # every pose
  mining: {window: 1}
  completion: {queries: 20000, candidates: null}
