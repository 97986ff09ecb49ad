"""Labels a video with a stored classifier, as its test did."""

from collections.abc import Callable
from typing import Any

import torch

from csj_ray.evaluation.encoder import Encoder, Views
from csj_ray.evaluation.threads import map_on_threads
from csj_ray.models.weights import Weights
from csj_ray.tasks.classification.tasks import mean_probabilities
from csj_ray.video import Video


def predictor(
    weights: Weights, device: torch.device, precision: str, top: int
) -> tuple[str, Callable[[Video], list[dict[str, Any]]]]:
    """For `csj predict`: the likeliest classes, with their probabilities."""
    encoder = Encoder(weights.backbone().to(device), weights.clip, precision)
    encoder.speed_up()
    head, views = (
        weights.linear_head(encoder.backbone).to(device),
        Views(weights.head.get("clips"), weights.head["crops"]),
    )

    def predict(video: Video) -> list[dict[str, Any]]:
        features = encoder.encode_file(video, views, map_on_threads)
        shares = mean_probabilities(head, features, "multilabel" in weights.head).tolist()
        ranked = sorted(zip(weights.head["classes"], shares, strict=True), key=lambda p: -p[1])
        return [{"label": label, "probability": share} for label, share in ranked[:top]]

    return "classes", predict
