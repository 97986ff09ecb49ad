"""CSJ's network and objective: nine clips through one backbone, and a head for each task."""

import math
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from csj_ray.config.network import ClipConfig
from csj_ray.errors import UserError
from csj_ray.methods.csj.config import CsjConfig
from csj_ray.methods.csj.network import losses
from csj_ray.methods.csj.network.contrast import keep_motion, projector
from csj_ray.methods.csj.network.fpn import FeaturePyramid, pool_by_products
from csj_ray.methods.csj.network.matching import Matcher, Matches, agreement, match_loss
from csj_ray.methods.csj.network.non_local import NonLocal
from csj_ray.methods.csj.network.shuffle import arrange_space, arrange_time
from csj_ray.methods.csj.targets import DIRECT_ORDERS
from csj_ray.models.backbone import Backbone
from csj_ray.models.r2d3d import R2D3D, assemble, at_least_fp32, pool
from csj_ray.training.contrast import contrast_loss, nearby_clips
from csj_ray.training.task import BackboneTask, Batch, Measures

HINT_GAIN = 10  # three numbers must keep up with a head that has hundreds of inputs


class Maps(NamedTuple):
    """The backbone's output for B raw clips and their B * 8 shuffled ones."""

    raw: Tensor  # (B, C, t, h, w), of the last stage
    stages: list[Tensor]  # of the shuffled clips, in the form that FeaturePyramid takes
    windows: Tensor  # (B * 8, T)
    frames: Tensor | None = None  # of the last per-frame stage: arrangements, and then raw clips
    views: Tensor | None = None  # for `contrast`, the last stage of all raw and all second clips


class CsjTask(BackboneTask):
    backbone: R2D3D

    def __init__(self, backbone: Backbone, config: CsjConfig, clip: ClipConfig) -> None:
        super().__init__(backbone)
        if not isinstance(backbone, R2D3D):  # its parent's weights may be of any kind
            raise UserError(f"CSJ needs R2D3D's stages, which '{backbone.config.name}' lacks.")
        self.config, self.grid = config, config.grid_of(clip)
        self.tasks = sorted(set(config.tasks))
        is_guided = set(self.tasks) & {"lccd", "cspc", "ccmr", "direct"}
        self.guidance = NonLocal(backbone.features) if is_guided else None
        self.pyramid = None
        if "lccd" in self.tasks:
            self.pyramid = FeaturePyramid(backbone.widths, 2, config.dropout)

        first, last = losses.CCMR_COLUMNS[config.ccmr.measures]
        outputs = {
            "cspc": config.cspc.classes,
            "clsc": config.clsc.features,
            "ccmr": last - first,
            "direct": DIRECT_ORDERS**3,
        }
        pooled = backbone.features * backbone.last_map_frames(clip.frames)
        self.heads = nn.ModuleDict(
            {
                name: nn.Sequential(nn.Dropout(config.dropout), nn.Linear(pooled, outputs[name]))
                for name in self.tasks
                if name in outputs
            }
        )
        if "match" in self.tasks:
            self.matcher = Matcher(backbone.widths[max(backbone.config.frame_stages - 1, 0)])
            if "cspc" in self.tasks:
                self.hint = nn.Linear(3, config.cspc.classes, bias=False)
                nn.init.zeros_(self.hint.weight)
        if "contrast" in self.tasks:
            self.projector = projector(backbone.features)
        self.log_sigma = nn.Parameter(torch.zeros(len(self.tasks)), config.adaptive_weights)

    def parameter_groups(self) -> list[dict[str, Any]]:
        weights = [weight for weight in self.parameters() if weight is not self.log_sigma]
        sigmas = [{"params": [self.log_sigma], "weight_decay": 0.0}]
        return [{"params": weights}, *(sigmas if self.config.adaptive_weights else [])]

    def forward(self, batch: Batch) -> tuple[Tensor, Measures]:
        if "contrast" not in self.tasks:
            return self.objective(self.predict(self.encode(batch)), batch)
        # Contrast wants many videos, and a puzzle costs seven clips: only the first few get one.
        count = math.ceil(len(batch["clip"]) * self.config.contrast.puzzle_share)
        puzzles = {name: tensor[:count] for name, tensor in batch.items()}
        rest = self.normalise(batch["clip"][count:], batch["raw_jitter"][count:])
        second = self.normalise(batch["second"], batch["second_jitter"])
        others = torch.cat([rest, keep_motion(second, batch["motion_only"])])
        outputs = self.predict(self.encode(puzzles, others))
        if "moments" in batch:
            puzzles["nearby"] = nearby_clips(batch["file"], batch["moments"])
        return self.objective(outputs, puzzles)

    def encode(self, batch: Batch, others: Tensor | None = None) -> Maps:
        """Runs the per-frame stages on five clips, not nine, and reorders time on their output.

        `others` are normalised clips that go through whole, after the raw ones.
        """
        count, length = batch["clip"].shape[:2]
        # The two jitters differ, or frames could be matched to the raw clip by their colour.
        raw = self.normalise(batch["clip"], batch["raw_jitter"])
        arranged = arrange_space(self.normalise(batch["clip"], batch["jitter"]), batch).flatten(
            0, 1
        )
        frames = torch.cat([arranged, raw, *([] if others is None else [others])]).flatten(0, 1)
        frame_maps = self.backbone.frame_maps(frames)

        windows = arrange_time(batch, length)
        whole = torch.arange(4 * count * length, len(frames), device=frames.device)
        volumes = assemble(frame_maps[-1], torch.cat([windows, whole.view(-1, length)]))
        clip_maps = [maps.tensor_split([8 * count]) for maps in self.backbone.clip_maps(volumes)]
        stages, unshuffled = frame_maps[1:] + [maps[0] for maps in clip_maps], clip_maps[-1][1]
        views = None if others is None else unshuffled
        return Maps(unshuffled[:count], stages, windows, frame_maps[-1], views)

    def predict(self, maps: Maps) -> dict[str, Any]:
        """Each task's (B, 8, ...) output. CLSC's has the raw clip as a ninth."""
        last = maps.stages[-1]
        guided = last if self.guidance is None else self.guidance(last, maps.raw)
        outputs: dict[str, Any] = {}
        if self.pyramid is not None:
            dense = at_least_fp32(self.pyramid([*maps.stages[:-1], guided], maps.windows))
            if dense.shape[2:] != self.grid:
                dense = (pool_by_products if dense.is_cuda else F.adaptive_avg_pool3d)(
                    dense, self.grid
                )
            outputs["lccd"] = dense.unflatten(0, (-1, 8))
        # The heads are cheap, and a temperature of 0.07 would magnify bf16's rounding.
        with torch.autocast(last.device.type, enabled=False):
            pooled = _pool_space(guided, 8)
            for name, head in self.heads.items():
                if name == "clsc":
                    outputs[name] = head(
                        torch.cat([_pool_space(last, 8), _pool_space(maps.raw, 1)], 1)
                    )
                else:
                    outputs[name] = head(pooled)
            if maps.views is not None:
                outputs["contrast"] = self.projector(pool(maps.views))
            if "match" in self.tasks:
                outputs["match"] = self._match(maps)
                if "cspc" in self.tasks:
                    hints = HINT_GAIN * agreement(outputs["match"], maps.windows)
                    outputs["cspc"] = outputs["cspc"] + self.hint(hints)
        return outputs

    def _match(self, maps: Maps) -> Matches:
        assert maps.frames is not None
        count, length = len(maps.raw), maps.windows.shape[1]
        cells = at_least_fp32(maps.frames[: 5 * count * length]).flatten(2).transpose(1, 2)
        arranged, raw = cells.unflatten(0, (-1, length)).split([4 * count, count])
        matches: Matches = self.matcher(arranged.unflatten(0, (count, 4)), raw)
        return matches

    def objective(self, outputs: dict[str, Any], batch: Batch) -> tuple[Tensor, Measures]:
        is_puzzle = batch["shuffled"].any(1)  # a clip that is flat on all axes adds nothing
        measures: Measures = {}
        terms = []
        for name, log_sigma in zip(self.tasks, self.log_sigma, strict=True):
            counts = torch.ones_like(is_puzzle) if name == "contrast" else is_puzzle
            loss = (self._loss(name, outputs[name], batch) * counts).mean()
            measures[f"loss/{name}"] = loss
            if self.config.adaptive_weights:
                is_regression = name == "ccmr" or (
                    name == "lccd" and self.config.lccd.loss != "cross_entropy"
                )
                weight = torch.exp(-2 * log_sigma) / (2 if is_regression else 1)
                measures[f"weight/{name}"] = weight
                loss = weight * loss + log_sigma * counts.to(loss.dtype).mean()
            terms.append(loss * self.config.contrast.weight if name == "contrast" else loss)
        if "cspc" in outputs:
            measures |= losses.cspc_accuracy(outputs["cspc"], batch)
        return torch.stack(terms).sum(), measures

    def _loss(self, name: str, output: Any, batch: Batch) -> Tensor:
        match name:
            case "lccd":
                return losses.lccd(output, batch, self.config.lccd)
            case "cspc":
                return losses.cspc(output, batch)
            case "clsc":
                return losses.clsc(output[:, 8], output[:, :8], batch, self.config.clsc.temperature)
            case "ccmr":
                return losses.ccmr(output, batch, self.config.ccmr)
            case "match":
                return match_loss(output, batch, self.backbone.frame_stride)
            case "contrast":
                return contrast_loss(output, self.config.contrast.temperature, batch.get("nearby"))
            case _:
                return losses.direct(output, batch)


def _pool_space(maps: Tensor, clips: int) -> Tensor:
    """(B * clips, C, t, h, w) to (B, clips, C * t): time survives."""
    return at_least_fp32(maps).mean((3, 4)).reshape(len(maps) // clips, clips, -1)
