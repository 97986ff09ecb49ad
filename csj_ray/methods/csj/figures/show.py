"""`csj show puzzle` and `csj show lccd`."""

from argparse import Namespace

from PIL.Image import Image
from pydantic import TypeAdapter

from csj_ray.config.network import ClipConfig
from csj_ray.errors import UserError
from csj_ray.evaluation.inputs import open_video
from csj_ray.evaluation.sources import find_file
from csj_ray.methods.csj.config import CsjConfig
from csj_ray.methods.csj.figures.lccd import draw_lccd
from csj_ray.methods.csj.figures.puzzle import Jigsaw, draw_puzzle
from csj_ray.methods.csj.network.task import CsjTask
from csj_ray.methods.csj.network.trained import last_checkpoint, trained_task
from csj_ray.models.weights import Weights
from csj_ray.nodes.figures import titled
from csj_ray.nodes.store import read_result
from csj_ray.storage import Location


def puzzle(args: Namespace) -> Image:
    video, clip = open_video(args.inputs[0]), ClipConfig()
    config = CsjConfig(degree=args.degree) if args.degree else CsjConfig()
    return draw_puzzle(Jigsaw.of(video, clip, config, args.seed or 0), video.file.name, clip.frames)


def lccd(args: Namespace) -> Image:
    source, *videos = args.inputs
    task, clip = _stored_task(find_file(source, args.node, "pretrain", run=args.run))
    files = titled([Location.of(video) for video in videos])
    jigsaws = {
        title: Jigsaw.of(open_video(file), clip, task.config, seed)
        for seed, (title, file) in enumerate(files.items(), args.seed or 0)
    }
    return draw_lccd(task, jigsaws)


def _stored_task(file: Location) -> tuple[CsjTask, ClipConfig]:
    """With its heads: from a pretrain node's checkpoint, or the newest beside its encoder."""
    is_checkpoint = file.parent.name == "checkpoints"
    node = file.parent.parent if is_checkpoint else file.parent
    if not (result := read_result(node)) or result["kind"] != "pretrain":
        raise UserError(
            f"{file} is not in a finished pretrain node with its checkpoints, which hold LCCD's "
            "head; name such a node or its run's output."
        )
    config = TypeAdapter(CsjConfig).validate_python(result["config"]["csj"])
    method = result["config"].get("method", "csj")
    if "lccd" not in (learnt := config.tasks if method == "csj" else [method]):
        raise UserError(f"{node} learnt {', '.join(learnt)}; choose a node that had lccd.")
    checkpoint = file if is_checkpoint else last_checkpoint(node)
    return trained_task(checkpoint, config), Weights.read(checkpoint).clip
