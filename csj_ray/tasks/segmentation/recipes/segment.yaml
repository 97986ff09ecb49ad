description: Temporal action segmentation with an MS-TCN, from weights=FILE or from random weights
nodes:
  segmentation: {kind: segmentation}
