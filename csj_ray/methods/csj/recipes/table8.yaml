description: The paper's Table 8, on the measures of CCMR
defaults: [parts/ucf101, _self_]
nodes:
  ccmr_ld:
    kind: pretrain
    parents: [cache]
    set:
      csj: {tasks: [ccmr], adaptive_weights: false, curriculum: false, ccmr.measures: ld}
  ccmr_ld_finetune: {kind: finetune, parents: [ccmr_ld]}
  ccmr_hd:
    kind: pretrain
    parents: [cache]
    set:
      csj: {tasks: [ccmr], adaptive_weights: false, curriculum: false, ccmr.measures: hd}
  ccmr_hd_finetune: {kind: finetune, parents: [ccmr_hd]}
  ccmr_both:
    kind: pretrain
    parents: [cache]
    set:
      csj: {tasks: [ccmr], adaptive_weights: false, curriculum: false, ccmr.measures: both}
  ccmr_both_finetune: {kind: finetune, parents: [ccmr_both]}
tables:
  table8:
    title: "Table 8: measures of CCMR, top-1 on UCF101"
    columns:
      - {title: Fine-tuning, metric: top1}
    rows:
      - {label: ld, nodes: [ccmr_ld_finetune], paper: [66.9]}
      - {label: hd, nodes: [ccmr_hd_finetune], paper: [67.2]}
      - {label: ld+hd, nodes: [ccmr_both_finetune], paper: [68.1]}
