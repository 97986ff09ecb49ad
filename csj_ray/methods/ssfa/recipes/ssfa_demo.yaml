description: SSFA beside its baselines on generated videos, in a minute or two; it needs no download
defaults: [scale/toy, _self_]
ssfa: {max_steps: 150, batch: 8, micro_batch: 8, completion: {queries: 300, candidates: 800}}
nodes:
  sequences: {kind: sequences}
  unreg: {kind: ssfa, parents: [sequences], set: {ssfa.loss.weight: 0}}
  sfa2: {kind: ssfa, parents: [sequences], set: {ssfa.loss.steadiness: 0}}
  ssfa: {kind: ssfa, parents: [sequences]}
  report: {kind: report}
tables:
  methods:
    title: Sequence completion; no still of the toy set tells its class, so top-1 stays at chance
    columns:
      - {title: Top-1, metric: top1}
      - {title: Completion (lower is better), metric: completion, digits: 2}
    rows:
      - {label: UNREG, nodes: [unreg]}
      - {label: SFA-2, nodes: [sfa2]}
      - {label: SSFA, nodes: [ssfa]}
