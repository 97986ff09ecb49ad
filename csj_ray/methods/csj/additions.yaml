# What this folder adds to the scales, and to other folders' recipes.
scale/toy: &small
  csj: {piece: [1, 2, 2]}
scale/small: *small
additions/paper: {}
