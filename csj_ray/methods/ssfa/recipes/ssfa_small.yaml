description: SSFA at a CPU's size on any UCF101-layout folder, with its search and both figures
defaults: [parts/ssfa, parts/ssfa_figures, _self_]
ssfa: {max_steps: 600, batch: 8, micro_batch: 8}
log_every: 50
nodes:
  search_weight: {search: {space: {ssfa.loss.weight: {grid: [0.1, 0.3, 1.0, 3.0]}}}}
  search_steadiness: {search: {space: {ssfa.loss.steadiness: {grid: [0.1, 0.3, 1.0]}}}}
  unsupervised: {set: {ssfa.monitor_every: 50}}
tables:
  methods:
    columns:
      - {title: Top-1, metric: top1}
      - {title: Top-5, metric: top5}
      - {title: Completion (lower is better), metric: completion, digits: 3}
