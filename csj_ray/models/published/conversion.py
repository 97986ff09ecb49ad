"""Makes an encoder file of a published model, once. All else then treats it as one of ours."""

from typing import Any

from csj_ray.config.network import ClipConfig, ModelConfig
from csj_ray.errors import UserError
from csj_ray.models.backbone import Backbone
from csj_ray.models.provenance import Provenance
from csj_ray.models.published import IMAGE, VIDEO, library
from csj_ray.models.published.backbones import ImageModel, VideoModel
from csj_ray.models.published.files import PROCESSORS, ModelFiles
from csj_ray.models.published.inflation import inflated
from csj_ray.models.published.preprocessing import normalisation, sized
from csj_ray.models.weights import Weights
from csj_ray.storage import Location

VERSION = 2  # raise it whenever a model's file would change
FOLDER = "published"  # of the cache
IMAGE_CLIP = (4, 8)  # frames and stride: a second, of which more frames would add little
VIDEO_STRIDE = 4  # that of VideoMAE and V-JEPA 2, whose files do not give it
_ABOUT_LABELS = ("id2label", "label2id")


def encoder_file(source: str, cache: Location) -> Location:
    files = ModelFiles.of(source)
    file = (
        cache / FOLDER / f"{files.name.replace('/', '--')}-{files.revision}-v{VERSION}.safetensors"
    )
    if not file.exists():
        weights = Weights.of(*_network(files))
        about = {"method": "published", "model": files.name, "revision": files.revision}
        weights.provenance = Provenance(about, is_whole=False).record()
        weights.write(file)
    return file


def _network(files: ModelFiles) -> tuple[Backbone, ClipConfig]:
    whole = files.settings("config.json")
    if "architecture" in whole:
        return inflated(whole, files.tensors(), files.name)
    if "quantization_config" in whole:
        raise UserError(f"The model {files.name} is quantised; choose its original.")
    settings = _of_vision(whole)
    family, processor = library.family_of(settings), files.settings(*PROCESSORS)
    mean, std = normalisation(processor, files.name)
    options = {"config": settings, "mean": list(mean), "std": list(std)}
    if family.frames is None:
        image = ImageModel(ModelConfig(name=IMAGE, options=options), files.tensors(), files.name)
        return image, sized(processor, files.name, *IMAGE_CLIP)
    video = VideoModel(ModelConfig(name=VIDEO, options=options), files.tensors(), files.name)
    frames = getattr(video.model.config, family.frames)
    return video, sized(processor, files.name, frames, VIDEO_STRIDE)


def _of_vision(whole: dict[str, Any]) -> dict[str, Any]:
    """CLIP and SigLIP also have a tower for text."""
    if "vision_config" in whole:
        whole = whole["vision_config"] | {"model_type": f"{whole['model_type']}_vision_model"}
    return {k: v for k, v in whole.items() if k not in _ABOUT_LABELS and not k.startswith("_")}
