description: The paper's appendix E, on segmenting Breakfast; it needs Kinetics-400 too
defaults: [parts/kinetics_r34, _self_]
segmentation: {data: "${datasets.breakfast}", train_videos: 200, backbone: finetuned}
nodes:
  segmentation: {kind: segmentation, parents: [pretrain_k400_r34]}
  report: {kind: report}
tables:
  segmentation:
    title: "Appendix E: segmentation of Breakfast, for which the paper gives only pictures"
    columns:
      - {title: Accuracy, metric: accuracy}
      - {title: Edit, metric: edit}
      - {title: F1@10, metric: f1@10}
      - {title: F1@25, metric: f1@25}
      - {title: F1@50, metric: f1@50}
    rows:
      - {label: "CSJ, R2D3D-34", nodes: [segmentation]}
