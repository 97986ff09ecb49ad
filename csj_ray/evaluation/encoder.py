"""A backbone with its pre-processing: what evaluation runs, and what users take away."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from operator import itemgetter
from typing import Any, cast

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from csj_ray.config.network import ClipConfig
from csj_ray.errors import UserError
from csj_ray.evaluation.decoding import DAMAGED, Faults, decoded
from csj_ray.evaluation.given import Given, as_video, is_one
from csj_ray.evaluation.inputs import open_video
from csj_ray.evaluation.passes import in_passes, regrouped, side_by_side
from csj_ray.evaluation.sources import PathOrUri, read_weights
from csj_ray.evaluation.threads import map_on_threads
from csj_ray.evaluation.windows import MOST_CLIPS, Rows, Timeline
from csj_ray.models.backbone import BACKBONES, Backbone
from csj_ray.parallel import Mapper
from csj_ray.sampling.clips import Windows, covering_windows, crop_corners, even_windows
from csj_ray.sampling.normaliser import Normaliser
from csj_ray.sampling.views import ClipGroup, Unreadable, load_views
from csj_ray.training.prefetch import on_device, on_host
from csj_ray.training.step import autocast
from csj_ray.video import BrokenVideo, Video
from csj_ray.video.records import Integers

# The most clips and pixels in a pass, from any videos and crops. A CPU gains nothing from more,
# and a single video's ten clips fill its passes.
PASS_LIMITS = {"cpu": (10, 1_100_000), "gpu": (512, 13_000_000)}


@dataclass(frozen=True)
class Views:
    """Which clips stand for a video."""

    clips: int | None = 10  # evenly spaced; None covers the video with half-overlapping ones
    crops: int = 1  # 5 adds the corners to the centre, and 10 their mirror images

    def windows(self, clip: ClipConfig, video: Video) -> Windows:
        return (
            even_windows(video, clip, self.clips) if self.clips else covering_windows(video, clip)
        )


class Encoder(nn.Module):
    def __init__(self, backbone: Backbone, clip: ClipConfig, precision: str = "fp32") -> None:
        super().__init__()
        self.backbone, self.clip, self.precision = backbone, clip, precision
        device = next((tensor.device for tensor in backbone.state_dict().values()), None)
        self.most_clips: int | None = None  # in a pass, where a job has no more
        self.normalise = Normaliser(backbone.mean, backbone.std).to(device)

    @property
    def device(self) -> torch.device:
        return self.normalise.scale.device

    def forward(self, clips: Tensor | NDArray[Any]) -> Tensor:
        """(N, T, H, W, 3) RGB from 0 to 255, usually uint8, to (N, C) features."""
        if isinstance(clips, np.ndarray):
            clips = torch.from_numpy(np.array(clips))  # a copy: it may be read-only, or flipped
        _check_clips(clips)
        features: Tensor = self.backbone(self.normalise(clips.to(self.device)))
        return features

    def speed_up(self) -> None:
        """For a command's long job. It cannot be trained or stored afterwards."""
        if self.device.type == "cpu" and self.precision == "fp32":
            self.backbone.speed_up()

    def passes(self) -> AbstractContextManager[Mapper]:
        """For `encode_rows`. A user's own backbone may not be safe on several threads."""
        is_shared = self.device.type == "cpu" and self.backbone.config.name in BACKBONES
        return side_by_side() if is_shared else nullcontext(map)

    def embed(
        self, video: Given | Iterable[Given], clips: int = 10, fps: float | None = None
    ) -> Tensor:
        """(C,): the mean feature of evenly spaced clips of a video; or (N, C) for a list of them.

        A video is a file, a span `(file, start, end)` in seconds, or uint8 RGB frames
        (frames, height, width, 3) of any size. Frames are taken to come at the encoder's own
        rate, unless `fps` gives theirs.
        """
        if not isinstance(clips, int | np.integer) or not 1 <= clips <= MOST_CLIPS:
            raise UserError(f"clips is {clips!r}; choose a whole number from 1 to {MOST_CLIPS:,}.")
        opened = partial(as_video, fps=fps, usual_fps=self.clip.fps or 30.0)
        videos = map_on_threads(opened, [video] if is_one(video) else cast(Iterable[Given], video))
        timelines = (Timeline(each, self.clip) for each in videos)
        features = self.embed_rows([each.whole(n, clips) for n, each in enumerate(timelines)])
        return features[0] if is_one(video) else features

    def embed_rows(self, all_rows: Sequence[Rows]) -> Tensor:
        """(N, C) features of all the rows. One that cannot be decoded is an error."""
        faults: Faults = {}
        found = defaultdict[Rows, list[Tensor]](list)
        for rows, _, features in self.encode_rows(all_rows, faults):
            found[rows].append(features)
        in_order = [torch.empty(0, self.backbone.features)]
        for rows in all_rows:
            if sum(map(len, found[rows])) < len(rows.times):
                raise BrokenVideo(rows.video.file, faults[rows.source])
            in_order += found[rows]
        return torch.cat(in_order).to(self.device)

    def encode_rows(
        self, all_rows: Iterable[Rows], faults: Faults, passes: Mapper = map
    ) -> Iterator[tuple[Rows, Integers, Tensor]]:
        """Some rows' places at a time, with their (n, C) features on the CPU.

        Each distinct frame is decoded once, and goes through `per_frame` once. Clips with damaged
        frames are passed over. Rows without a feature are left out, and `faults` says why.
        """
        self.eval()
        clips, frames = self._pass_sizes()
        pieces = on_device(decoded(all_rows, self.clip, faults), self.device)
        pixels = (((piece["rows"], piece["stored"]), piece["frames"]) for piece in pieces)

        def volumes() -> Iterator[tuple[tuple[Rows, Integers], Tensor]]:
            for rows, maps in _by_rows(in_passes(self._frame_pass, pixels, frames, passes)):
                for places, some, is_there in regrouped(maps, rows.clips, clips):
                    if (is_whole := is_there.all(1)).any():
                        whole = some if is_whole.all() else some[torch.from_numpy(is_whole)]
                        yield (rows, places[is_whole]), whole

        found = on_host(in_passes(self._clip_pass, volumes(), clips, passes))
        for rows, features in _by_rows(found):
            for places, some, is_there in regrouped(features, rows.members, clips):
                kept = is_there.any(1) if faults.get(rows.source) == DAMAGED else is_there.all(1)
                if kept.any():
                    shares = torch.from_numpy(is_there[kept] / is_there[kept].sum(1, keepdims=True))
                    weighted = some[torch.from_numpy(kept)] * shares.float()[..., None]
                    yield rows, places[kept], weighted.sum(1)

    def encode_file(self, path: PathOrUri | Video, views: Views, mapper: Mapper = map) -> Tensor:
        """(views, C)."""
        video = open_video(path)
        ((_, features),) = self.encode_videos([(0, video)], views, mapper)
        if isinstance(features, Unreadable):
            raise BrokenVideo(video.file, features.reason)
        return features.to(self.device)

    def encode_videos(
        self, videos: Iterable[tuple[int, Video]], views: Views, mapper: Mapper = map
    ) -> Iterator[tuple[int, Tensor | Unreadable]]:
        """The (views, C) features of each numbered video, on the CPU; unreadable ones come last.

        All passes have one shape, so features do not depend on how videos are shared out.
        """
        unreadable: dict[int, Unreadable] = {}

        def readable() -> Iterator[ClipGroup]:
            windows_of = partial(views.windows, self.clip)
            for part in load_views(videos, windows_of, self.clip, views.crops == 1, mapper):
                if isinstance(part, Unreadable):
                    unreadable.setdefault(part.row, part)
                else:
                    yield part

        for row, found in groupby(self.encode_parts(readable(), views.crops), itemgetter(0)):
            features = torch.cat([some for _, some in found])
            if row not in unreadable:
                yield row, features
        yield from unreadable.items()

    def encode_parts(self, parts: Iterable[ClipGroup], crops: int) -> Iterator[tuple[int, Tensor]]:
        """For each crop of each part, the video's row and the (windows, C) features, on the CPU."""
        self.eval()
        clips, frames = self._pass_sizes()
        cropped = (
            ((part["row"], part["places"], part["windows"]), crop)
            for part in on_device(map(_without_repeats, parts), self.device)
            for crop in self._crops(part["frames"], crops)
        )
        volumes = (
            ((row, places), maps[windows])
            for (row, places, windows), maps in in_passes(self._frame_pass, cropped, frames)
        )
        for (row, places), features in on_host(in_passes(self._clip_pass, volumes, clips)):
            yield row, features[places]

    def _pass_sizes(self) -> tuple[int, int]:
        """How many clips go through `across_frames` at once, and frames through `per_frame`."""
        most, pixels = PASS_LIMITS["cpu" if self.device.type == "cpu" else "gpu"]
        clips = min(
            max(pixels // (self.clip.frames * self.clip.size**2), 1), most, self.most_clips or most
        )
        return clips, clips * self.clip.frames // 2 or 1  # clips share frames

    def _crops(self, frames: Tensor, crops: int) -> Iterator[Tensor]:
        size = self.clip.size
        corners = crop_corners(frames.shape[1], frames.shape[2], size)[:crops]
        cut = [frames[:, top : top + size, left : left + size] for top, left in corners]
        yield from cut
        yield from (crop.flip(2) for crop in cut if crops == 10)

    def _frame_pass(self, frames: Tensor) -> Tensor:
        with self._inferring():
            return self.backbone.per_frame(self.normalise(frames))

    def _clip_pass(self, volumes: Tensor) -> Tensor:
        with self._inferring():
            return self.backbone.across_frames(volumes).float()

    @contextmanager
    def _inferring(self) -> Iterator[None]:
        # cuDNN's search goes by timing, so two workers might choose kernels that round differently.
        searches, torch.backends.cudnn.benchmark = torch.backends.cudnn.benchmark, False
        try:
            with torch.no_grad(), autocast(self.device, self.precision):
                yield
        finally:
            torch.backends.cudnn.benchmark = searches


def _check_clips(clips: Tensor) -> None:
    if clips.ndim != 5 or clips.shape[-1] != 3:
        raise UserError(
            f"The clips are {list(clips.shape)}; give (clips, frames, height, width, 3)."
        )
    # A compiled step cannot wait for the values.
    if clips.is_floating_point() and clips.numel() and not torch.compiler.is_compiling():
        low, high = (float(end) for end in clips.detach().aminmax())
        is_scaled = 0 < high <= 1.5 or (low < 0 and high < 16)  # divided by 255, or standardised
        if is_scaled or not -64 < low <= high < 320:  # resizing overshoots a little
            raise UserError(
                f"The clips are floats from {low:.3g} to {high:.3g}, but the encoder takes pixels "
                "from 0 to 255 and normalises them itself; give it uint8."
            )


def _by_rows(
    pieces: Iterable[tuple[tuple[Rows, Integers], Tensor]],
) -> Iterator[tuple[Rows, Iterator[tuple[Integers, Tensor]]]]:
    for rows, theirs in groupby(pieces, lambda piece: piece[0][0]):
        yield rows, ((numbers, tensor) for (_, numbers), tensor in theirs)


def _without_repeats(part: ClipGroup) -> dict[str, Any]:
    """The evenly spaced clips of a short video are partly the same."""
    windows, places = np.unique(part.windows, axis=0, return_inverse=True)
    return {"row": part.row, "frames": part.frames, "windows": windows, "places": places.tolist()}


def load_encoder(
    path: PathOrUri,
    device: str | torch.device = "cpu",
    node: str | None = None,
    run: str | int | None = None,
) -> Encoder:
    """Loads an encoder, in evaluation mode, from a file, a node's folder or a run's output."""
    weights = read_weights(path, node, run=run)
    return Encoder(weights.backbone(), weights.clip).to(device).eval()
