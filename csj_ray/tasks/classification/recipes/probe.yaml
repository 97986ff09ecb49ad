description: The linear probe on a labelled set, from weights=FILE or random weights
nodes:
  cache: {kind: cache}
  probe: {kind: probe, parents: [cache]}
