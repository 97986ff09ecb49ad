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
tables:
  scores:
    title: Features beside random weights, and CSPC on unseen videos
    columns:
      - {title: Recall@1, metric: recall@1}
      - {title: Linear probe, metric: top1}
      - {title: Fine-tuned, metric: top1}
      - {title: CSPC time, metric: cspc/accuracy_t}
      - {title: CSPC height, metric: cspc/accuracy_h}
      - {title: CSPC width, metric: cspc/accuracy_w}
    rows:
      - label: Random weights
        nodes: [retrieval_random, probe_random, finetune_random, null, null, null]
      - label: Pretrained
        nodes: [retrieval, probe, finetune, puzzles, puzzles, puzzles]
