description: The paper's Table 7, on the number of CSPC's classes
defaults: [parts/ucf101, _self_]
nodes:
  cspc_2:
    kind: pretrain
    parents: [cache]
    set:
      csj: {tasks: [cspc], adaptive_weights: false, curriculum: false, cspc.classes: 2}
  cspc_2_finetune: {kind: finetune, parents: [cspc_2]}
  cspc_4:
    kind: pretrain
    parents: [cache]
    set:
      csj: {tasks: [cspc], adaptive_weights: false, curriculum: false, cspc.classes: 4}
  cspc_4_finetune: {kind: finetune, parents: [cspc_4]}
  cspc_8:
    kind: pretrain
    parents: [cache]
    set:
      csj: {tasks: [cspc], adaptive_weights: false, curriculum: false, cspc.classes: 8}
  cspc_8_finetune: {kind: finetune, parents: [cspc_8]}
tables:
  table7:
    title: "Table 7: classes of CSPC, top-1 on UCF101"
    columns:
      - {title: Fine-tuning, metric: top1}
    rows:
      - {label: 2 classes, nodes: [cspc_2_finetune], paper: [67.0]}
      - {label: 4 classes, nodes: [cspc_4_finetune], paper: [68.0]}
      - {label: 8 classes, nodes: [cspc_8_finetune], paper: [68.1]}
