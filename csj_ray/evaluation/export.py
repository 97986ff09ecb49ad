"""Encoders to take away: safetensors or ONNX, each with its pre-processing."""

import json
import logging
import warnings
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor, nn

from csj_ray.datasets import VideoTable
from csj_ray.errors import UserError
from csj_ray.evaluation.calibration import calibrate, some_clips
from csj_ray.evaluation.encoder import Encoder
from csj_ray.evaluation.threads import map_on_threads
from csj_ray.models.provenance import ENTRY, Provenance
from csj_ray.models.weights import Weights
from csj_ray.sampling.video_set import VideoSet
from csj_ray.storage import Location
from csj_ray.training.worker import Worker

ONNX_FORMAT_VERSION = 1


def preprocessing(encoder: Encoder) -> dict[str, Any]:
    """Everything between a video file and the first convolution."""
    return {
        **encoder.clip.of_encoder(),
        "resize": "bilinear, antialiased",
        "crop": "centre",
        "input": "uint8 RGB, (clips, frames, size, size, 3)",
        "normalisation": {
            "divide_by": 255,
            "mean": encoder.backbone.mean,
            "std": encoder.backbone.std,
            "done_by_the_encoder": True,
        },
    }


def write_safetensors(weights: Weights, file: Location) -> None:
    weights.write(file, preprocessing=preprocessing(_Exported(weights).encoder))


def write_onnx(weights: Weights, file: Location) -> None:
    if not (find_spec("onnx") and find_spec("onnxscript")):
        raise UserError("Writing ONNX needs the onnx extra; install csj-ray as `.[onnx]`.")
    if sum(tensor.nbytes for tensor in weights.tensors.values()) >= 2**31:
        raise UserError("An ONNX file holds less than 2 GiB of weights; export to safetensors.")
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
    about = {"format_version": ONNX_FORMAT_VERSION, "preprocessing": preprocessing(network.encoder)}
    if network.head is not None:
        about |= {k: weights.head[k] for k in ("classes", "multilabel") if k in weights.head}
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
    encoder = Encoder(weights.backbone().to(device), weights.clip)
    worker = Worker(device, mapper=map_on_threads)
    calibrate(encoder, some_clips(encoder, VideoSet(videos), 0, worker, worker.skip))
    before = Provenance.read(weights.provenance, Location(weights.source))
    return replace(
        Weights.of(encoder.backbone.cpu(), weights.clip),
        source=weights.source,
        provenance=before.after(videos.digest_starts, with_labels=False).record(),
    )


class _Exported(nn.Module):
    def __init__(self, weights: Weights) -> None:
        super().__init__()
        self.encoder = Encoder(weights.backbone(), weights.clip)
        is_classifier = weights.head.get("kind") == "classifier"
        self.head = weights.linear_head(self.encoder.backbone) if is_classifier else None

    def forward(self, clips: Tensor) -> Tensor | tuple[Tensor, Tensor]:
        features: Tensor = self.encoder(clips)
        return features if self.head is None else (features, self.head(features))
