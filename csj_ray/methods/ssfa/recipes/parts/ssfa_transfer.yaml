# @package _global_
# Labels from `datasets.stills`, and SUP-FT from `datasets.cifar100`, on top of parts/ssfa.
datasets: {stills: {dataset: auto}, cifar100: {dataset: cifar100}}
nodes:
  stills: {kind: stills, set: {data: "${datasets.stills}"}}
  search_lr: {parents: [sequences, stills]}
  cifar100: {kind: stills, set: {data: "${datasets.cifar100}", images.aspect: 1.0}}
  supervised:
    kind: ssfa
    parents: [cifar100]
    set:
      ssfa: {loss.weight: 0, labels_per_class: null, stills: 4, epochs: 15}
  sup_ft:
    kind: transfer
    parents: [supervised, sequences, stills, search_lr]
    set:
      seed: ${seed}
      ssfa:
        labels_per_class: ${ssfa.labels_per_class}
        stills: ${ssfa.stills}
        epochs: ${ssfa.epochs}
        max_steps: ${ssfa.max_steps}
tables:
  transfer:
    title: Beside supervised pretraining on CIFAR-100
    spread: error
    columns: ${tables.methods.columns}
    rows:
      - {label: SUP-FT, nodes: [sup_ft]}
      - {label: SSFA, nodes: [ssfa]}
