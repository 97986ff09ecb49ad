"""Run against a cloud that can bring two machines of two GPUs each."""

import time

import ray

from csj_ray.runtime.autoscaling import Autoscaler, Demand

ray.init()
autoscaler = Autoscaler(100, print)
assert autoscaler.bring(Demand(gpus=2)) and Demand.present().gpus == 2
running = Demand(gpus=2).place()
assert running.wait(30)
while Demand.present().gpus < 4:
    autoscaler.ask_ahead(2)
    time.sleep(0.2)
autoscaler.ask_ahead(0)
assert Demand(gpus=2).place().wait(30)
