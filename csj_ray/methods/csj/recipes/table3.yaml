description: The paper's Table 3, on the four tasks, adaptive weights and the curriculum
defaults: [parts/ucf101, _self_]
nodes:
  random_probe: {kind: probe, parents: [cache], set: {weights: random}}
  random_finetune: {kind: finetune, parents: [cache], set: {weights: random}}
  lccd:
    kind: pretrain
    parents: [cache]
    set:
      csj: {tasks: [lccd], adaptive_weights: false, curriculum: false}
  lccd_probe: {kind: probe, parents: [lccd]}
  lccd_finetune: {kind: finetune, parents: [lccd]}
  cspc:
    kind: pretrain
    parents: [cache]
    set:
      csj: {tasks: [cspc], adaptive_weights: false, curriculum: false}
  cspc_probe: {kind: probe, parents: [cspc]}
  cspc_finetune: {kind: finetune, parents: [cspc]}
  clsc:
    kind: pretrain
    parents: [cache]
    set:
      csj: {tasks: [clsc], adaptive_weights: false, curriculum: false}
  clsc_probe: {kind: probe, parents: [clsc]}
  clsc_finetune: {kind: finetune, parents: [clsc]}
  ccmr:
    kind: pretrain
    parents: [cache]
    set:
      csj: {tasks: [ccmr], adaptive_weights: false, curriculum: false}
  ccmr_probe: {kind: probe, parents: [ccmr]}
  ccmr_finetune: {kind: finetune, parents: [ccmr]}
  two_tasks:
    kind: pretrain
    parents: [cache]
    set:
      csj: {tasks: [ccmr, cspc], adaptive_weights: false, curriculum: false}
  two_tasks_probe: {kind: probe, parents: [two_tasks]}
  two_tasks_finetune: {kind: finetune, parents: [two_tasks]}
  three_tasks:
    kind: pretrain
    parents: [cache]
    set:
      csj: {tasks: [ccmr, cspc, clsc], adaptive_weights: false, curriculum: false}
  three_tasks_probe: {kind: probe, parents: [three_tasks]}
  three_tasks_finetune: {kind: finetune, parents: [three_tasks]}
  four_tasks:
    kind: pretrain
    parents: [cache]
    set:
      csj: {tasks: [ccmr, cspc, clsc, lccd], adaptive_weights: false, curriculum: false}
  four_tasks_probe: {kind: probe, parents: [four_tasks]}
  four_tasks_finetune: {kind: finetune, parents: [four_tasks]}
  weighted:
    kind: pretrain
    parents: [cache]
    set:
      csj: {tasks: [ccmr, cspc, clsc, lccd], curriculum: false}
  weighted_probe: {kind: probe, parents: [weighted]}
  weighted_finetune: {kind: finetune, parents: [weighted]}
  full:
    kind: pretrain
    parents: [cache]
    set:
      csj: {tasks: [ccmr, cspc, clsc, lccd]}
  full_probe: {kind: probe, parents: [full]}
  full_finetune: {kind: finetune, parents: [full]}
tables:
  table3:
    title: "Table 3: pretraining tasks, top-1 on UCF101"
    columns:
      - {title: Linear probe, metric: top1}
      - {title: Fine-tuning, metric: top1}
    rows:
      - {label: Random weights, nodes: [random_probe, random_finetune], paper: [8.3, 63.6]}
      - {label: LCCD, nodes: [lccd_probe, lccd_finetune], paper: [21.8, 67.8]}
      - {label: CSPC, nodes: [cspc_probe, cspc_finetune], paper: [22.6, 68.1]}
      - {label: CLSC, nodes: [clsc_probe, clsc_finetune], paper: [18.9, 68.1]}
      - {label: CCMR, nodes: [ccmr_probe, ccmr_finetune], paper: [22.7, 68.1]}
      - {label: CCMR+CSPC, nodes: [two_tasks_probe, two_tasks_finetune], paper: [24.7, 69.2]}
      - label: CCMR+CSPC+CLSC
        nodes: [three_tasks_probe, three_tasks_finetune]
        paper: [25.5, 69.3]
      - label: CCMR+CSPC+CLSC+LCCD
        nodes: [four_tasks_probe, four_tasks_finetune]
        paper: [27.9, 69.5]
      - label: All four with adaptive weights
        nodes: [weighted_probe, weighted_finetune]
        paper: [28.2, 70.0]
      - label: All four with adaptive weights and curriculum
        nodes: [full_probe, full_finetune]
        paper: [28.5, 70.4]
