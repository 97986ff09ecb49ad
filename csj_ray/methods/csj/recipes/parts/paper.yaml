# @package _global_
# Where the paper's protocol differs from the defaults, which suit people's own videos.
clip: {stretch_to: 171, fps: null}
data: {official: true}
datasets: {hmdb51: {official: true}, kinetics: {official: true}}
train: {workers: 32, epochs: 100}
finetune: {epochs: 300}
probe: {epochs: 100}
