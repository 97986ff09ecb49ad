description: The paper's Table 1, on action recognition; it needs UCF101, HMDB51 and Kinetics-400
defaults: [parts/ucf101, parts/kinetics_r34, _self_]
nodes:
  cache_hmdb: {kind: cache, set: {data: "${datasets.hmdb51}"}}
  cache_k400: {kind: cache, set: {data: "${datasets.kinetics}"}}
  cache_224: {kind: cache, set: {data: "${data}", clip: "${nodes.cache_k400_224.set.clip}"}}
  cache_hmdb_224:
    kind: cache
    set: {data: "${datasets.hmdb51}", clip: "${nodes.cache_k400_224.set.clip}"}

  pretrain_ucf: {kind: pretrain, parents: [cache]}
  pretrain_hmdb: {kind: pretrain, parents: [cache_hmdb]}
  pretrain_k400: {kind: pretrain, parents: [cache_k400]}
  supervised_k400: # as in the recipe of that name
    kind: finetune
    parents: [cache_k400_224]
    set:
      model: {depth: 34, frame_stages: 0}
      finetune: {epochs: 100, micro_batch: 16}

  ucf_to_ucf: {kind: finetune, parents: [pretrain_ucf]}
  hmdb_to_hmdb: {kind: finetune, parents: [pretrain_hmdb]}
  k400_to_ucf: {kind: finetune, parents: [pretrain_k400, cache]}
  k400_to_hmdb: {kind: finetune, parents: [pretrain_k400, cache_hmdb]}
  r34_to_ucf: {kind: finetune, parents: [pretrain_k400_r34, cache_224]}
  r34_to_hmdb: {kind: finetune, parents: [pretrain_k400_r34, cache_hmdb_224]}
  supervised_to_ucf:
    kind: finetune
    parents: [supervised_k400, cache_224]
    set: {finetune.epochs: "${finetune.epochs}"}
  supervised_to_hmdb:
    kind: finetune
    parents: [supervised_k400, cache_hmdb_224]
    set: {finetune.epochs: "${finetune.epochs}"}
tables:
  table1:
    title: "Table 1: action recognition, top-1 on split 1"
    columns:
      - {title: UCF101, metric: top1}
      - {title: HMDB51, metric: top1}
    rows:
      - {label: "MemDPC, R2D3D-18, pretrained on the same set", paper: [69.2, null]}
      - label: CSJ, R2D3D-18, pretrained on the same set
        nodes: [ucf_to_ucf, hmdb_to_hmdb]
        paper: [70.4, 36.0]
      - {label: "DPC, R2D3D-18, Kinetics-400", paper: [68.2, 34.5]}
      - label: CSJ, R2D3D-18, Kinetics-400
        nodes: [k400_to_ucf, k400_to_hmdb]
        paper: [76.2, 46.7]
      - {label: "MemDPC, R2D3D-34, Kinetics-400", paper: [78.1, 41.2]}
      - label: CSJ, R2D3D-34, Kinetics-400
        nodes: [r34_to_ucf, r34_to_hmdb]
        paper: [79.5, 50.9]
      - label: Supervised, R3D-34, Kinetics-400
        nodes: [supervised_to_ucf, supervised_to_hmdb]
        paper: [87.7, 59.1]
