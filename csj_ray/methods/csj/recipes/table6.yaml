description: The paper's Table 6, on the temperature of CLSC
defaults: [parts/ucf101, _self_]
nodes:
  clsc_1:
    kind: pretrain
    parents: [cache]
    set:
      csj: {tasks: [clsc], adaptive_weights: false, curriculum: false, clsc.temperature: 1.0}
  clsc_1_finetune: {kind: finetune, parents: [clsc_1]}
  clsc_01:
    kind: pretrain
    parents: [cache]
    set:
      csj: {tasks: [clsc], adaptive_weights: false, curriculum: false, clsc.temperature: 0.1}
  clsc_01_finetune: {kind: finetune, parents: [clsc_01]}
  clsc_007:
    kind: pretrain
    parents: [cache]
    set:
      csj: {tasks: [clsc], adaptive_weights: false, curriculum: false, clsc.temperature: 0.07}
  clsc_007_finetune: {kind: finetune, parents: [clsc_007]}
tables:
  table6:
    title: "Table 6: temperature of CLSC, top-1 on UCF101"
    columns:
      - {title: Fine-tuning, metric: top1}
    rows:
      - {label: Temperature 1.0, nodes: [clsc_1_finetune], paper: [60.9]}
      - {label: Temperature 0.1, nodes: [clsc_01_finetune], paper: [66.3]}
      - {label: Temperature 0.07, nodes: [clsc_007_finetune], paper: [68.1]}
