description: CSJ at a CPU's size on any UCF101-layout folder, scored beside random weights
defaults: [scale/small, _self_]
nodes:
  cache: {kind: cache}
  pretrain: {kind: pretrain, parents: [cache]}
  puzzles: {kind: puzzles, parents: [pretrain]}
  retrieval: {kind: retrieval, parents: [pretrain]}
  probe: {kind: probe, parents: [pretrain]}
  finetune: {kind: finetune, parents: [pretrain]}
  retrieval_random: {kind: retrieval, parents: [cache], set: {weights: random}}
  probe_random: {kind: probe, parents: [cache], set: {weights: random}}
  finetune_random: {kind: finetune, parents: [cache], set: {weights: random}}
  report: {kind: report}
