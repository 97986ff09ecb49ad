"""Ray's real autoscaler over a head without CPUs, with machines that are processes on this one."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from ray.autoscaler._private.fake_multi_node.node_provider import (
    FAKE_HEAD_NODE_ID,
    FAKE_HEAD_NODE_TYPE,
    FakeMultiNodeProvider,
)

from tests.runtime.on_ray.processes import free_port, titled

RAY = str(Path(sys.executable).with_name("ray"))
MEMORY = 300_000_000


class SlowProvider(FakeMultiNodeProvider):
    def create_node_with_resources_and_labels(self, node_config, tags, count, resources, labels):
        time.sleep(node_config["boot_seconds"])
        resources = {**resources, "object_store_memory": MEMORY}
        super().create_node_with_resources_and_labels(node_config, tags, count, resources, labels)

    def set_node_tags(self, node_id, tags):
        self.node_tags(node_id).update(tags)


@dataclass
class Cloud:
    file: Path
    address: str
    dashboard: str
    version: int
    head: subprocess.Popen = None

    def offer(self, boot_seconds=0, **kinds):
        """Each kind of machine is (how many at most, its resources). The autoscaler rereads it."""
        types = {FAKE_HEAD_NODE_TYPE: {"resources": {}, "node_config": {}, "max_workers": 0}}
        for name, (most, resources) in kinds.items():
            types[name] = {"resources": resources, "min_workers": 0, "max_workers": most}
            types[name]["node_config"] = {"boot_seconds": boot_seconds}
        provider = {"type": "external", "module": f"{__name__}.SlowProvider"}
        provider |= {"gcs_address": self.address, "launch_multiple": True}
        provider |= {"use_node_id_as_ip": True, "disable_node_updaters": True}
        provider |= {"disable_launch_config_check": True}
        config = {"cluster_name": "fake", "provider": provider, "available_node_types": types}
        config |= {"head_node_type": FAKE_HEAD_NODE_TYPE, "max_workers": 8, "upscaling_speed": 8}
        config |= {"idle_timeout_minutes": 10, "auth": {}, "docker": {}, "file_mounts": {}}
        for commands in ("initialization", "setup", "head_setup", "worker_setup"):
            config[f"{commands}_commands"] = []
        config |= {"head_start_ray_commands": [], "worker_start_ray_commands": []}
        config |= {"cluster_synced_files": []}
        self.file.with_suffix(".new").write_text(json.dumps(config))
        self.file.with_suffix(".new").replace(self.file)

    def machines(self):
        """The raylets' process ids, without the head's."""
        return sorted(titled(self.head.pid, "raylet/raylet"))[1:]


@contextmanager
def fake_cloud(folder, version=2, with_jobs=False):
    """Ray's own `AutoscalingCluster` would end every Ray on the machine."""
    port, dashboard = free_port(), free_port()
    cloud = Cloud(
        folder / "cloud.json", f"127.0.0.1:{port}", f"http://127.0.0.1:{dashboard}", version
    )
    cloud.offer()
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "AUTOSCALER_UPDATE_INTERVAL_S": "1",
        "CUDA_VISIBLE_DEVICES": "98,99",  # for machines to declare, on any host
        "RAY_FAKE_CLUSTER": "1",
        "RAY_enable_autoscaler_v2": str(version - 1),
        "RAY_CLOUD_INSTANCE_ID": FAKE_HEAD_NODE_ID,
        "RAY_OVERRIDE_NODE_ID_FOR_TESTING": FAKE_HEAD_NODE_ID,
    }
    start = [RAY, "start", "--head", "--block", "--num-cpus=0", f"--port={port}"]
    start += [f"--autoscaling-config={cloud.file}", f"--object-store-memory={MEMORY}"]
    start += [f"--dashboard-port={dashboard}", f"--include-dashboard={with_jobs}"]
    log = folder / "head.log"
    with log.open("w") as file:
        cloud.head = subprocess.Popen(start, env=environment, stdout=file, stderr=file)
    try:
        while "will now block" not in log.read_text():
            assert cloud.head.poll() is None, log.read_text()
            time.sleep(0.1)
        yield cloud
    finally:
        head = psutil.Process(cloud.head.pid)
        for process in [head, *head.children(recursive=True)]:
            with suppress(psutil.Error):
                process.kill()
        cloud.head.wait()
