"""UNREG, SFA-1, SFA-2, SSFA and SUP-FT: one task, with different weights on its terms."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from csj_ray.methods.ssfa.config import SsfaConfig
from csj_ray.methods.ssfa.losses import slowness, steadiness
from csj_ray.models.image_networks import normalised, xavier
from csj_ray.training.task import Batch, Measures, Task


class SsfaTask(Task):
    def __init__(self, network: Any, classes: int, config: SsfaConfig, rate: float = 1.0) -> None:
        """The network learns at `rate` times the classifier's rate; 0 freezes it."""
        super().__init__()
        self.network, self.config, self.rate = network.requires_grad_(rate > 0), config, rate
        self.head = nn.Linear(network.features, classes) if config.loss.supervised else None
        if self.head:
            xavier(self.head)

    def train(self, mode: bool = True) -> SsfaTask:
        super().train(mode)
        self.network.train(mode and self.rate > 0)
        return self

    def forward(self, batch: Batch) -> tuple[Tensor, Measures]:
        weights, mining = self.config.loss, self.config.mining
        features = self.encode(batch)
        terms: list[Tensor] = []
        measures: Measures = {}
        if self.head:
            logits, labels = self.head(features["stills"].flatten(0, 1)), batch["labels"].flatten()
            terms.append(F.cross_entropy(logits.float(), labels))
            measures["loss/softmax"] = terms[0]
            measures["train_top1"] = 100 * (logits.argmax(1) == labels).float().mean()
        if weights.uses_video:
            measures["loss/slowness"] = video = slowness(
                features["pairs"], mining.pairs, weights.pair_margin, weights.distance
            )
            if weights.steadiness:
                measures["loss/steadiness"] = steady = steadiness(
                    features["triplets"], mining.triplets, weights.triplet_margin, weights.distance
                )
                video = video + weights.steadiness * steady
            terms.append(weights.weight * video if self.head else video)
        return torch.stack(terms).sum(), measures

    def encode(self, batch: Batch) -> dict[str, Tensor]:
        """The features of the stills and of each tuple's members, from one pass of the network."""
        images = {name: batch[name] for name in ("stills", "frames") if name in batch}
        encoded = self.network(normalised(torch.cat(list(images.values()), 1).flatten(0, 1)))
        sizes = [each.shape[1] for each in images.values()]
        parts = encoded.float().unflatten(0, (-1, sum(sizes))).split(sizes, 1)
        features = dict(zip(images, parts, strict=True))
        if (frames := features.pop("frames", None)) is not None:
            places = torch.arange(frames.shape[1], device=frames.device)
            for name in ("pairs", "triplets"):
                # Indexing would add up its gradients in no fixed order, and resume inexactly.
                chosen = (batch[name].flatten(1)[..., None] == places).float()
                with torch.autocast(frames.device.type, enabled=False):
                    features[name] = (chosen @ frames).unflatten(1, batch[name].shape[1:])
        return features

    def parameter_groups(self) -> list[dict[str, Any]]:
        parts = (self.network, self.rate), (self.head, 1.0)
        return [
            {"params": list(part.parameters()), "lr_factor": rate}
            for part, rate in parts
            if part is not None and rate
        ]
