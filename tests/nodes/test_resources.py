import itertools

import pytest

from csj_ray.config.recipe import load_recipe
from csj_ray.errors import UserError
from csj_ray.nodes.kind import find_kind
from csj_ray.nodes.resources import Hardware, needs_of, worker_resources


def settings(*words):
    return load_recipe("pretrain_k400", words).variants[0].settings({})


def test_the_papers_run_on_four_gpu_machines():
    cluster, config = Hardware("cluster", 384, 32, False, True), settings()
    needs = needs_of(find_kind("pretrain"), config, cluster, 1)
    assert (needs.gpus, needs.precision, needs.decoders) == (32, "bf16", 11)
    assert needs_of(find_kind("finetune"), config, cluster, 1).gpus == 8
    with pytest.raises(UserError, match="32 GPUs, but the cluster has 24"):
        needs_of(find_kind("pretrain"), config, Hardware("cluster", 384, 24, False, True), 1)


def test_whatever_is_admitted_leaves_a_cpu_for_decoding():
    for workers, threads in itertools.product((1, 2, 4), ("null", 1, 3)):
        config = settings(f"train.workers={workers}", f"compute.threads={threads}")
        for cores, gpus, rivals in itertools.product((2, 3, 4, 9), (0, 4), (1, 5)):
            cluster = Hardware("cluster", cores, gpus, False, False)
            needs = needs_of(find_kind("pretrain"), config, cluster, rivals)
            at_once = cluster.worker_cpus // needs.cpus
            assert at_once >= 1 and at_once * workers * worker_resources(needs)["CPU"] < cores


def test_the_papers_run_never_falls_back_to_cpus_unasked():
    machine = Hardware("local", 64, 0, True, False)
    with pytest.raises(UserError, match="none was found"):
        needs_of(find_kind("pretrain"), settings(), machine, 1)
    assert needs_of(find_kind("pretrain"), settings("compute.device=cpu"), machine, 1).threads == 2
