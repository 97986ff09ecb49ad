description: The paper's Table 5, on the designs of LCCD
defaults: [parts/ucf101, _self_]
nodes:
  lccs:
    kind: pretrain
    parents: [cache]
    set:
      csj: {tasks: [lccd], adaptive_weights: false, curriculum: false}
      csj.lccd: {mask: binary, loss: cross_entropy}
  lccs_finetune: {kind: finetune, parents: [lccs]}
  lccd_binary:
    kind: pretrain
    parents: [cache]
    set:
      csj: {tasks: [lccd], adaptive_weights: false, curriculum: false, lccd.mask: binary}
  lccd_binary_finetune: {kind: finetune, parents: [lccd_binary]}
  lccd_l1:
    kind: pretrain
    parents: [cache]
    set:
      csj: {tasks: [lccd], adaptive_weights: false, curriculum: false, lccd.loss: l1}
  lccd_l1_finetune: {kind: finetune, parents: [lccd_l1]}
  lccd_mse:
    kind: pretrain
    parents: [cache]
    set:
      csj: {tasks: [lccd], adaptive_weights: false, curriculum: false, lccd.loss: mse}
  lccd_mse_finetune: {kind: finetune, parents: [lccd_mse]}
tables:
  table5:
    title: "Table 5: designs of LCCD, top-1 on UCF101"
    columns:
      - {title: Fine-tuning, metric: top1}
    rows:
      - {label: LCCS, nodes: [lccs_finetune], paper: [66.5]}
      - {label: LCCD with the binary mask, nodes: [lccd_binary_finetune], paper: [64.0]}
      - {label: LCCD with L1, nodes: [lccd_l1_finetune], paper: [66.5]}
      - {label: LCCD with MSE, nodes: [lccd_mse_finetune], paper: [67.8]}
