"""Brings back a pretrained network with its heads, which only checkpoints hold."""

from csj_ray.errors import UserError
from csj_ray.methods.csj.config import CsjConfig
from csj_ray.methods.csj.network.task import CsjTask
from csj_ray.models.tensor_file import load_strictly, read_tensors
from csj_ray.models.weights import Weights
from csj_ray.storage import Location
from csj_ray.training.checkpoints import Checkpoints


def last_checkpoint(node: Location) -> Location:
    """The one that a finished node's encoder was taken from, and no earlier one."""
    checkpoints, encoder = Checkpoints(node / "checkpoints", 0, {}), Weights.read(node)
    for step in checkpoints.steps()[:1]:
        if Weights.read(checkpoints.file(step)).fingerprint() == encoder.fingerprint():
            return checkpoints.file(step)
    raise UserError(
        f"{node} no longer has its final checkpoint, which holds the tasks' heads; put it back, "
        "or delete that folder and run its recipe again."
    )


def trained_task(checkpoint: Location, config: CsjConfig) -> CsjTask:
    weights, (tensors, _) = Weights.read(checkpoint), read_tensors(checkpoint)
    task = CsjTask(weights.backbone(), config, weights.clip)
    learnt = {name: value for name, value in tensors.items() if not name.startswith("optimizer.")}
    load_strictly(task, learnt, str(checkpoint))
    return task.eval()
