description: The paper's Table 2, on retrieval in UCF101
defaults: [parts/ucf101, _self_]
nodes:
  pretrain_ucf: {kind: pretrain, parents: [cache]}
  retrieval_videos: {kind: retrieval, parents: [pretrain_ucf]}
  retrieval_clips: {kind: retrieval, parents: [pretrain_ucf], set: {retrieval.level: clip}}
tables:
  table2:
    title: "Table 2: retrieval in UCF101, recall"
    columns:
      - {title: Top 1, metric: recall@1}
      - {title: Top 5, metric: recall@5}
      - {title: Top 10, metric: recall@10}
      - {title: Top 20, metric: recall@20}
      - {title: Top 50, metric: recall@50}
    rows:
      - {label: MemDPC, paper: [20.2, 40.4, 52.4, 64.7, null]}
      # The paper's text describes clips, and the code that it cites uses videos.
      - {label: "CSJ, by video", nodes: [retrieval_videos], paper: [21.5, 40.5, 53.2, 64.9, 70.0]}
      - {label: "CSJ, by clip", nodes: [retrieval_clips], paper: [21.5, 40.5, 53.2, 64.9, 70.0]}
