description: The paper's pretraining of R2D3D-34 on Kinetics-400, at 224 pixels (32 GPUs)
defaults: [pretrain_k400, _self_]
model: {depth: 34}
clip: {size: 224, short_side: 256, stretch_to: 342}
csj: {piece: [1, 8, 8]}
