import json
import re
import shutil
import subprocess
from importlib.metadata import distribution
from pathlib import Path

import jsonschema
import pytest
import yaml

from csj_ray.config.recipe import load_recipe

ROOT = Path(__file__).parents[2]
CLUSTER = ROOT / "cluster"
SCRIPTS = sorted(CLUSTER.glob("*.sh"))
CHECKPOINT_SECONDS = 120

JOB, POLICY = yaml.safe_load_all((CLUSTER / "rayjob.yaml").read_text())
LAUNCHER = yaml.safe_load((CLUSTER / "aws.yaml").read_text())
RAY_CLUSTER = JOB["spec"]["rayClusterSpec"]


def test_the_launcher_config_fits_rays_schema():
    schema = distribution("ray").locate_file("ray/autoscaler/ray-schema.json")
    jsonschema.validate(LAUNCHER, json.loads(schema.read_text()))


def test_every_cluster_has_a_gpu_for_each_worker_of_the_recipe():
    workers = load_recipe("pretrain_k400").variants[0].settings({}).train.workers
    in_pods = sum(
        group["replicas"] * container["resources"]["limits"].get("nvidia.com/gpu", 0)
        for group in RAY_CLUSTER["workerGroupSpecs"]
        for container in group["template"]["spec"]["containers"]
    )
    machines = LAUNCHER["available_node_types"].values()
    in_vms = sum(kind.get("min_workers", 0) * kind["resources"].get("GPU", 0) for kind in machines)
    slurm = re.search(r"--nodes=(\d+) --gpus-per-node=(\d+)", (CLUSTER / "slurm.sh").read_text())
    assert in_pods == in_vms == int(slurm[1]) * int(slurm[2]) == workers


def test_every_machine_has_a_role_for_the_bucket_and_the_head_may_hand_out_the_workers():
    stack = yaml.safe_load((CLUSTER / "aws-roles.yaml").read_text())["Resources"]
    profiles = [each["Properties"] for each in stack.values() if "Profile" in each["Type"]]
    role_of = {each["InstanceProfileName"]: each["Roles"][0]["Ref"] for each in profiles}
    roles = {
        name: role_of[kind["node_config"]["IamInstanceProfile"]["Name"]]
        for name, kind in LAUNCHER["available_node_types"].items()
    }
    for role in roles.values():
        assert {"Ref": "UseBucket"} in stack[role]["Properties"]["ManagedPolicyArns"]
    (policy,) = stack[roles.pop("head")]["Properties"]["Policies"]
    (passing,) = policy["PolicyDocument"]["Statement"]
    assert passing["Action"] == "iam:PassRole"
    assert {passing["Resource"]["Fn::GetAtt"][0]} == set(roles.values())


def test_tokens_are_on_and_the_dashboard_is_closed():
    assert RAY_CLUSTER["authOptions"]["mode"] == LAUNCHER["auth_mode"] == "token"
    assert RAY_CLUSTER["headGroupSpec"]["serviceType"] == "ClusterIP"
    assert all(rule["from"] for rule in POLICY["spec"]["ingress"])
    for name in ("aws.yaml", "slurm.sh", "local-head.sh"):
        hosts = re.findall(r"--dashboard-host=(\S+)", (CLUSTER / name).read_text())
        assert hosts == ["127.0.0.1"]


def test_every_pod_is_guarded_and_outlasts_a_checkpoint():
    for group in (RAY_CLUSTER["headGroupSpec"], *RAY_CLUSTER["workerGroupSpecs"]):
        pod = group["template"]
        assert pod["metadata"]["labels"] == POLICY["spec"]["podSelector"]["matchLabels"]
        assert pod["spec"]["terminationGracePeriodSeconds"] > CHECKPOINT_SECONDS
        assert pod["spec"]["containers"][0]["lifecycle"]["preStop"]


def test_the_image_holds_what_the_job_runs():
    admitted = re.findall(r"^!(.*)", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    used = set(re.findall(r"/opt/csj-ray/([\w./-]+)", (CLUSTER / "rayjob.yaml").read_text()))
    assert used
    for path in used:
        assert (ROOT / path).is_file() and any(map(Path(path).is_relative_to, admitted))


@pytest.mark.skipif(not shutil.which("shellcheck"), reason="needs shellcheck")
def test_the_scripts_pass_shellcheck():
    subprocess.run(["shellcheck", *SCRIPTS, *(ROOT / ".ci").iterdir()], check=True)
