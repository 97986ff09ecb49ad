# @package _global_
# `data.root` is UCF101.
defaults: [paper, _self_]
data: {dataset: ucf101}
nodes:
  cache: {kind: cache, set: {data: "${data}"}} # its children return to it from any other dataset
  report: {kind: report}
