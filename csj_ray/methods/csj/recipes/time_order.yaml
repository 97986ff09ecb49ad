description: What CSPC needs to learn the order in time, and a check that it has no shortcut
defaults: [scale/small, _self_]
evaluate_on: validation
train: {max_steps: 500, lr: 1.0e-3, weight_decay: 1.0e-5}
csj: {tasks: [cspc], adaptive_weights: false, curriculum: false, degree: 3}
monitor: {videos: 0}
nodes:
  cache: {kind: cache}
  paper: {kind: pretrain, parents: [cache]}
  paper_puzzles: {kind: puzzles, parents: [paper]}
  easy:
    kind: pretrain
    parents: [cache]
    set: &easy {csj.piece: [1, 56, 56], csj.jitter.probability: 0}
  easy_puzzles: {kind: puzzles, parents: [easy]}
  stride: {kind: pretrain, parents: [cache], set: {<<: *easy, clip.stride: 8}}
  stride_puzzles: {kind: puzzles, parents: [stride]}
  longer: {kind: pretrain, parents: [cache], set: {<<: *easy, clip.frames: 16}}
  longer_puzzles: {kind: puzzles, parents: [longer]}
  lively: {kind: pretrain, parents: [cache], set: {<<: *easy, csj.flat_threshold: 15}}
  lively_puzzles: {kind: puzzles, parents: [lively]}
  match: {kind: pretrain, parents: [cache], set: {csj.tasks: [cspc, match]}}
  match_puzzles: {kind: puzzles, parents: [match]}
  still:
    kind: pretrain
    parents: [cache]
    set: &still {csj.still: true, csj.flat_threshold: 0}
  still_puzzles: {kind: puzzles, parents: [still]}
  still_match: {kind: pretrain, parents: [cache], set: {<<: *still, csj.tasks: [cspc, match]}}
  still_match_puzzles: {kind: puzzles, parents: [still_match]}
  report: {kind: report}
tables:
  time_order:
    title: CSPC accuracy on unseen videos; chance is 50
    columns:
      - {title: Time, metric: cspc/accuracy_t}
      - {title: Height, metric: cspc/accuracy_h}
      - {title: Width, metric: cspc/accuracy_w}
    rows:
      - {label: The paper's CSPC, nodes: [paper_puzzles]}
      - {label: "Easy: only time is shuffled, and no jitter", nodes: [easy_puzzles, null, null]}
      - {label: "Easy, at twice the stride", nodes: [stride_puzzles, null, null]}
      - {label: "Easy, with twice the frames and cells in time", nodes: [longer_puzzles, null, null]}
      - {label: "Easy, on clips with much motion", nodes: [lively_puzzles, null, null]}
      - {label: With match, nodes: [match_puzzles]}
      - {label: "Shortcut check: one repeated frame", nodes: [still_puzzles]}
      - {label: "Shortcut check, with match", nodes: [still_match_puzzles]}
