"""What an `ssfa`, `transfer` or `pixels` node needs of its ancestors' data, before they run."""

from collections.abc import Mapping

from csj_ray.errors import UserError
from csj_ray.methods.ssfa.config import ImagesConfig, SsfaConfig
from csj_ray.methods.ssfa.images.pictures import ImageSet
from csj_ray.nodes.job import Job


def check_inputs(job: Job, ancestors: Mapping[str, Job]) -> None:
    settings, found = SsfaConfig.of(job.config), [ancestors[kind] for kind in job.inputs]
    videos, images = found[0], found[-1]
    shapes = [_shape(ImagesConfig.of(each.config)) for each in (videos, images)]
    if shapes[0] != shapes[1]:
        raise UserError(
            f"The sequences are {shapes[0]} but the stills {shapes[1]}; give both nodes the same "
            "images.size and images.grey."
        )
    if job.kind == "pixels" or settings.loss.supervised:
        require_labels(any(entry.label >= 0 for entry in images.data.entries))
    if job.kind == "pixels":
        return
    from csj_ray.models.image_networks import image_network  # torch is slow to import

    image_network(settings.network, channels=shapes[1][2], size=shapes[1][0])
    if settings.loss.uses_video:
        require_snippets(job, _longest(videos.data, ImagesConfig.of(videos.config)))
    if (giver := ancestors.get("weights")) and giver.kind in ("ssfa", "transfer"):
        is_same_set = [*giver.inputs.values()][-1] == images.folder
        has_seen = (
            SsfaConfig.of(giver.config).loss.supervised and giver.config.evaluate_on == "test"
        )
        if is_same_set and has_seen and job.config.evaluate_on == "validation":
            raise UserError(
                f"The weights of '{giver.name}' are trained on labels of the images to be scored; "
                "give it evaluate_on: validation."
            )


def require_labels(has_some: bool) -> None:
    if not has_some:
        raise UserError(
            "There are no labelled images to train and score on; give the node a `stills` "
            "parent with two or more of each class, or set ssfa.loss.supervised=false."
        )


def require_snippets(job: Job, longest: float) -> None:
    """`longest` is the most frames of any training sequence."""
    mining = SsfaConfig.of(job.config).mining
    if longest < mining.shortest:
        raise UserError(
            f"No training sequence has the {mining.shortest} frames that ssfa.mining.window="
            f"{mining.window} needs; lower it, or give the node a `sequences` parent with longer "
            "videos."
        )


def _shape(config: ImagesConfig) -> list[int]:
    return [config.size, config.size, 1 if config.grey else 3]


def _longest(sequences: ImageSet, config: ImagesConfig) -> float:
    training = (entry for entry in sequences.entries if entry.split == "train")
    return max((entry.length(config) for entry in training), default=0)
