description: The whole pipeline on generated videos, in a few minutes; it needs no download
defaults: [scale/toy, _self_, additions/demo]
model: {depth: 10}
train: {max_steps: 300}
finetune: {max_steps: 400}
probe: {max_steps: 100}
nodes:
  cache: {kind: cache}
  pretrain: {kind: pretrain, parents: [cache]}
  finetune: {kind: finetune, parents: [pretrain]}
  probe: {kind: probe, parents: [pretrain]}
  retrieval: {kind: retrieval, parents: [pretrain]}
  report: {kind: report}
