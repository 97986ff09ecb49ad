description: Retrieval on a labelled set, from weights=FILE or random weights
nodes:
  retrieval: {kind: retrieval}
