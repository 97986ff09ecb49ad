"""A trained backbone, with the clips that it expects and any head that it has."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from torch import Tensor, nn

from csj_ray.config.network import ClipConfig, ModelConfig
from csj_ray.config.section import key_values
from csj_ray.errors import UserError
from csj_ray.models import ENCODER_FILE
from csj_ray.models.backbone import Backbone, backbone_class
from csj_ray.models.dpc import read_dpc
from csj_ray.models.provenance import ENTRY, record_in
from csj_ray.models.tensor_file import load_strictly, raw_bytes, read_tensors, write_tensors
from csj_ray.storage import Location


@dataclass
class Weights:
    model: ModelConfig
    clip: ClipConfig
    tensors: Mapping[str, Tensor]  # "backbone." and "head." lead their names
    head: dict[str, Any] = field(default_factory=dict)  # its `kind`, its `classes`, its settings
    source: str = "the weights"  # for messages
    provenance: dict[str, Any] | None = None  # a record of `models.provenance`

    @staticmethod
    def of(
        backbone: Backbone, clip: ClipConfig, head: nn.Module | None = None, **about: Any
    ) -> Weights:
        tensors = {f"backbone.{name}": tensor for name, tensor in backbone.stored().items()}
        if head is not None:
            tensors |= head.state_dict(prefix="head.")
        return Weights(backbone.config, clip, tensors, about)

    @staticmethod
    def read(file: Location) -> Weights:
        """Reads an encoder, a checkpoint of ours, a node's folder, or a checkpoint of (Mem)DPC."""
        file = file / ENCODER_FILE if file.is_dir() else file
        if not file.exists():
            raise UserError(f"There are no weights at {file}; name an encoder or a checkpoint.")
        with file.open() as opened:
            is_safetensors = opened.read(9)[8:] == b"{"
        if not is_safetensors:
            return Weights(*read_dpc(file), source=str(file))
        tensors, about = read_tensors(file)
        if "network" in about:
            return _of_image_network(tensors, about, file)
        if "model" not in about:
            raise UserError(
                f"{file} holds no backbone; name an encoder or a pretraining checkpoint."
            )
        head = about.get("head", {})
        kept = {
            **with_prefix(tensors, "backbone."),
            **(with_prefix(tensors, "head.") if head else {}),
        }
        # Only a checkpoint holds more: the optimiser, and the heads of its task.
        if "state" not in about and (strays := sorted(tensors.keys() - kept.keys())):
            raise UserError(f"Cannot load {file}: '{strays[0]}' is not part of the network.")
        model, clip = ModelConfig(**about["model"]), ClipConfig(**about["clip"])
        return Weights(model, clip, kept, head, str(file), record_in(about))

    def description(self) -> dict[str, Any]:
        about = {"model": asdict(self.model), "clip": self.clip.of_encoder(), "head": self.head}
        return about | ({ENTRY: self.provenance} if self.provenance else {})

    def write(self, file: Location, **notes: Any) -> None:
        write_tensors(file, self.tensors, self.description() | notes)

    @property
    def lacks_statistics(self) -> bool:
        """Whether the backbone's BatchNorm statistics are still those of a new network."""
        means = [t for n, t in self.tensors.items() if re.match(r"backbone\..*running_mean$", n)]
        return bool(means) and not any(mean.any() for mean in means)

    def fingerprint(self) -> str:
        """A hash of all that decides the features, whichever file it came from."""
        digest = hashlib.sha256(
            json.dumps([key_values(self.model), self.clip.of_encoder()]).encode()
        )
        for name in sorted(with_prefix(self.tensors, "backbone.")):
            digest.update(raw_bytes(self.tensors[name]))
        return digest.hexdigest()[:32]

    def backbone(self) -> Backbone:
        own = with_prefix(self.tensors, "backbone.")
        tensors = {name.removeprefix("backbone."): tensor for name, tensor in own.items()}
        return backbone_class(self.model.name).restored(self.model, tensors, self.source)

    def linear_head(self, backbone: Backbone) -> nn.Linear:
        head = nn.Linear(backbone.features, len(self.head["classes"]))
        self.load_into(head, "head.")
        return head.requires_grad_(False)

    def load_into(self, module: nn.Module, prefix: str) -> None:
        load_strictly(module, with_prefix(self.tensors, prefix), self.source, prefix)


def _of_image_network(tensors: dict[str, Tensor], about: dict[str, Any], file: Location) -> Weights:
    """Its file has the network under "network.", and any classifier under "head."."""
    size, _, channels = about["shape"]
    options = {"network": about["network"], "channels": channels, "size": size}
    side = max(size, 16)  # of the smallest clip
    clip = ClipConfig(1, 1, side, side, None if about.get("is_cropped", True) else side)
    kept = {f"backbone.{name}": value for name, value in with_prefix(tensors, "network.").items()}
    linear = with_prefix(tensors, "head.")
    head = {"kind": "classifier", "classes": about["classes"], "crops": 1} if linear else {}
    model = ModelConfig(name="frames", options=options)
    return Weights(model, clip, kept | linear, head, str(file), record_in(about))


def with_prefix(tensors: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {name: tensor for name, tensor in tensors.items() if name.startswith(prefix)}
