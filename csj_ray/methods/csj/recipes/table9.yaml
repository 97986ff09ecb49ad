description: The paper's Table 9, on solving the puzzle directly
defaults: [parts/ucf101, _self_]
nodes:
  random_probe: {kind: probe, parents: [cache], set: {weights: random}}
  direct:
    kind: pretrain
    parents: [cache]
    set:
      csj: {tasks: [direct], adaptive_weights: false, curriculum: false, grid: [4, 4, 4]}
  direct_probe: {kind: probe, parents: [direct]}
  coarse:
    kind: pretrain
    parents: [cache]
    set:
      csj: {tasks: [lccd, ccmr], adaptive_weights: false, curriculum: false, grid: [4, 4, 4]}
  coarse_probe: {kind: probe, parents: [coarse]}
  fine:
    kind: pretrain
    parents: [cache]
    set:
      csj: {tasks: [lccd, ccmr], adaptive_weights: false, curriculum: false}
  fine_probe: {kind: probe, parents: [fine]}
tables:
  table9:
    title: "Table 9: solving the puzzle directly, top-1 on UCF101"
    columns:
      - {title: Linear probe, metric: top1}
    rows:
      - {label: Random weights, nodes: [random_probe], paper: [8.3]}
      - {label: Direct on 4 x 4 x 4, nodes: [direct_probe], paper: [13.8]}
      - {label: LCCD+CCMR on 4 x 4 x 4, nodes: [coarse_probe], paper: [18.2]}
      - {label: LCCD+CCMR on 16 x 28 x 28, nodes: [fine_probe], paper: [23.1]}
