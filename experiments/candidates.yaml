# csj run experiments/candidates.yaml data.root=UCF101 output=runs/adapt seed=0,1,2
description: As `adapt`, and both candidates are scored on the test split too
defaults: [adapt, _self_]
nodes:
  retrieval_frozen: {kind: retrieval, parents: [frozen]}
  probe_frozen: {kind: probe, parents: [frozen]}
  retrieval_temporal: {kind: retrieval, parents: [temporal]}
  probe_temporal: {kind: probe, parents: [temporal]}
