# @package _global_
# The greedy search, and then the four methods at what it chose. A recipe adds `sequences`, and
# makes its labelled images a parent of `search_lr`. All seeds of a sweep share one search.
nodes:
  sequences: {kind: sequences}
  search_lr:
    kind: ssfa
    parents: [sequences]
    set: {seed: 0, ssfa.loss: {weight: 0, steadiness: 0}}
    search:
      metric: top1
      space: {ssfa.lr: {grid: [0.1, 0.01, 0.001, 0.0001]}}
  search_weight:
    kind: ssfa
    parents: [search_lr]
    search:
      metric: top1
      space: {ssfa.loss.weight: {grid: [0.01, 0.03, 0.1, 0.3, 1.0, 3.0, 10.0]}}
  search_steadiness:
    kind: ssfa
    parents: [search_weight]
    search:
      metric: top1
      space: {ssfa.loss.steadiness: {grid: [0.03, 0.1, 0.3, 1.0, 3.0]}}
  search_margin:
    kind: ssfa
    parents: [search_steadiness]
    search:
      metric: top1
      space: {ssfa.loss.triplet_margin: {grid: [0.0, 0.1, 1.0]}}

  pixels: {kind: pixels, parents: "${nodes.search_lr.parents}"}
  unreg: {kind: ssfa, parents: [search_lr], set: {seed: "${seed}"}}
  sfa1: {kind: ssfa, parents: [search_weight], set: {seed: "${seed}", ssfa.loss.distance: l1}}
  sfa2: {kind: ssfa, parents: [search_weight], set: {seed: "${seed}"}}
  ssfa: {kind: ssfa, parents: [search_margin], set: {seed: "${seed}"}}
  report: {kind: report}
tables:
  methods:
    title: Accuracy with few labels, and sequence completion
    spread: error
    columns:
      - {title: Top-1, metric: top1, digits: 2}
      - {title: Top-10, metric: top10, digits: 2}
      - {title: Completion (lower is better), metric: completion, digits: 3}
    rows:
      - {label: Nearest in pixels, nodes: [pixels, pixels, null]}
      - {label: UNREG, nodes: [unreg]}
      - {label: SFA-1, nodes: [sfa1]}
      - {label: SFA-2, nodes: [sfa2]}
      - {label: SSFA, nodes: [ssfa]}
