"""Encoders to take away: safetensors or ONNX, each with its pre-processing."""

import json
import logging
import warnings
from dataclasses import asdict, replace
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from csj_ray.config.network import ClipConfig
from csj_ray.datasets import VideoTable
from csj_ray.errors import UserError
from csj_ray.evaluation.calibration import calibrate
from csj_ray.evaluation.encoder import Encoder
from csj_ray.evaluation.prediction import classifier_head
from csj_ray.evaluation.threads import map_on_threads
from csj_ray.models.provenance import ENTRY, Provenance
from csj_ray.models.weights import Weights
from csj_ray.sampling.augment import IMAGENET_MEAN, IMAGENET_STD
from csj_ray.sampling.clips import Frames, random_clip
from csj_ray.storage import Location
from csj_ray.video import BrokenVideo

ONNX_FORMAT_VERSION = 1
CALIBRATION_BATCHES, CALIBRATION_BATCH = 16, 16


def preprocessing(clip: ClipConfig) -> dict[str, Any]:
    """Everything between a video file and the first convolution."""
    return {
        **asdict(clip),
        "resize": "bilinear, antialiased",
        "crop": "centre",
        "input": "uint8 RGB, (clips, frames, size, size, 3)",
        "normalisation": {
            "divide_by": 255,
            "mean": IMAGENET_MEAN,
            "std": IMAGENET_STD,
            "done_by_the_encoder": True,
        },
    }


def write_safetensors(weights: Weights, file: Location) -> None:
    _Exported(weights)  # refuses tensors that do not fit
    weights.write(file, preprocessing=preprocessing(weights.clip))


def write_onnx(weights: Weights, file: Location) -> None:
    if not (find_spec("onnx") and find_spec("onnxscript")):
        raise UserError("Writing ONNX needs the onnx extra; install csj-ray as `.[onnx]`.")
    network, clip = _Exported(weights).eval(), weights.clip
    example = torch.zeros(2, clip.frames, clip.size, clip.size, 3, dtype=torch.uint8)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)  # it misses torchvision, aloud
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            network,
            (example,),
            input_names=["clips"],
            output_names=["features"] if network.head is None else ["features", "logits"],
            dynamic_shapes=({0: "batch"},),
            verbose=False,
        )
    assert program is not None
    about = {"format_version": ONNX_FORMAT_VERSION, "preprocessing": preprocessing(clip)}
    if network.head is not None:
        about["classes"] = weights.head["classes"]
    if weights.provenance:
        about[ENTRY] = weights.provenance
    program.model.metadata_props["csj_ray"] = json.dumps(about)
    for node in program.model.graph:
        node.metadata_props.clear()  # stack traces, with the paths of this installation
    file.write_bytes(program.model_proto.SerializeToString())


def calibrated(weights: Weights, videos: VideoTable, device: torch.device) -> Weights:
    """The weights, with the BatchNorm statistics of random clips of these videos."""
    if weights.head:
        raise UserError(
            f"{weights.source} has a head that was trained with its statistics; leave out "
            "--calibrate."
        )
    count = CALIBRATION_BATCHES * CALIBRATION_BATCH
    rows = np.resize(np.random.default_rng(0).permutation(len(videos)), count)
    drawn = videos.videos(rows)

    def load(batch: int) -> list[Frames]:
        clips, rng = [], np.random.default_rng(batch)
        for video in drawn[batch * CALIBRATION_BATCH : (batch + 1) * CALIBRATION_BATCH]:
            try:
                clips.append(random_clip(video, weights.clip, rng))
            except BrokenVideo:
                continue  # a sample does as well without it
        return clips

    encoder = Encoder(weights.backbone().to(device), weights.clip)
    batches = (clips for clips in map_on_threads(load, range(CALIBRATION_BATCHES)) if clips[1:])
    calibrate(encoder, (torch.from_numpy(np.stack(clips)).to(device) for clips in batches))
    before = Provenance.read(weights.provenance, Location(weights.source))
    result = replace(
        Weights.of(encoder.backbone.cpu(), weights.clip),
        source=weights.source,
        provenance=before.after(videos.digest_starts[rows], with_labels=False).record(),
    )
    if result.lacks_statistics:
        raise UserError(f"The videos in {videos.root} do not decode; calibrate with others.")
    return result


class _Exported(nn.Module):
    def __init__(self, weights: Weights) -> None:
        super().__init__()
        self.encoder = Encoder(weights.backbone(), weights.clip)
        is_classifier = weights.head.get("kind") == "classifier"
        self.head = classifier_head(weights, self.encoder) if is_classifier else None

    def forward(self, clips: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        features: Tensor = self.encoder(clips)
        return features if self.head is None else (features, self.head(features))
