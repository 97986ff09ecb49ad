# @package _global_
# The appendix's Figures 2 and 3, on top of parts/ssfa.
nodes:
  video_64th: {kind: ssfa, parents: [search_margin], set: {seed: "${seed}", ssfa.video_share: 0.015625}}
  video_8th: {kind: ssfa, parents: [search_margin], set: {seed: "${seed}", ssfa.video_share: 0.125}}
  search_unsupervised: # the rate that suited the softmax loss says little of this one
    kind: ssfa
    parents: [search_margin]
    set: {ssfa: {loss.supervised: false, labels_per_class: 100}}
    search:
      metric: knn
      space: {ssfa.lr: {grid: [0.01, 0.001, 0.0001]}}
  unsupervised:
    kind: ssfa
    parents: [search_unsupervised]
    set: {seed: "${seed}", ssfa.monitor_every: 1000}
tables:
  figure2:
    title: SSFA with more unlabelled video
    spread: error
    plot: log
    columns:
      - {title: Hours of video, metric: hours, digits: 3}
      - {title: Top-1 (%), metric: top1}
      - {title: Completion, metric: completion, digits: 3}
    rows:
      - {label: A 64th of the videos, nodes: [video_64th]}
      - {label: An eighth, nodes: [video_8th]}
      - {label: All, nodes: [ssfa]}
  figure3:
    title: SSFA without labels
    spread: error
    plot: linear
    columns:
      - {title: Step, metric: step, digits: 0}
      - {title: 5-NN accuracy (%), metric: monitor/knn}
    rows:
      - {label: SSFA, nodes: [unsupervised]}
