"""A small generated dataset of real H.264 files, whose classes differ only in motion."""

import io
from dataclasses import dataclass

import av
import numpy as np
from numpy.typing import NDArray

from csj_ray.storage import Location

VERSION = 3  # raise it whenever the videos change
WIDTH, HEIGHT, FRAMES, FPS = 64, 48, 48, 30
GROUPS, CLIPS_PER_GROUP, TEST_GROUPS = 11, 2, 3  # in each class
MOTIONS = ("Down", "Grow", "Loom", "Shrink", "Sideways", "Up")

Frames = NDArray[np.uint8]  # (T, H, W, 3) RGB
_RADIUS, _RING = 22, 32  # pixels: of the disc, and from one of its bright rings to the next
_SLIDE, _SPREAD = 2.0, 2.0  # pixels a frame


@dataclass(frozen=True)
class Scene:
    """What a video looks like, whatever its motion: a ringed disc on a mottled background."""

    background: NDArray[np.float32]  # (H, W, 3)
    colour: NDArray[np.float32]  # (3,), of the bright rings

    @staticmethod
    def random(rng: np.random.Generator) -> Scene:
        frequency = np.hypot(*np.meshgrid(np.fft.fftfreq(WIDTH), np.fft.fftfreq(HEIGHT)))
        noise = np.fft.fft2(rng.normal(size=(3, HEIGHT, WIDTH)))
        blobs = np.fft.ifft2(noise * (frequency < 0.1)).real.transpose(1, 2, 0)
        background = 110 + 15 * blobs / blobs.std()
        return Scene(background.astype(np.float32), rng.uniform(190, 255, 3).astype(np.float32))


def draw_motion(scene: Scene, motion: str, frames: int, rng: np.random.Generator) -> Frames:
    """The disc slides, or its rings grow or shrink. To loom is to slide down and grow.

    Each motion can go on for any time, from a random state, so no still frame tells which it is.
    """
    time = np.arange(frames)[:, None, None] * rng.uniform(0.85, 1.15)
    way = rng.choice([-1, 1])  # a mirror image stays in its class
    right = (motion == "Sideways") * way * _SLIDE * time
    down = {"Down": 1, "Loom": 1, "Up": -1}.get(motion, 0) * _SLIDE * time
    outward = {"Grow": 1, "Loom": 1, "Shrink": -1}.get(motion, 0) * _SPREAD * time

    # Discs repeat every HEIGHT pixels in both directions, so that one is always in view.
    x = (np.arange(WIDTH) - right + rng.uniform(0, HEIGHT)) % HEIGHT - HEIGHT / 2
    y = (np.arange(HEIGHT)[:, None] - down + rng.uniform(0, HEIGHT)) % HEIGHT - HEIGHT / 2
    distance = np.hypot(x.astype(np.float32), y.astype(np.float32))[..., None]  # (T, H, W, 1)
    phase = (outward[..., None] / _RING + rng.uniform()).astype(np.float32)
    disc = scene.colour * (0.5 + 0.5 * np.cos(2 * np.pi * (distance / _RING - phase)))
    cover = np.clip(_RADIUS - distance, 0, 1)
    return np.asarray(scene.background + cover * (disc - scene.background), np.uint8)


def encode(frames: Frames) -> bytes:
    """An MP4 file, with the same bytes each time."""
    buffer = io.BytesIO()
    with av.open(buffer, "w", format="mp4", options={"fflags": "+bitexact"}) as container:
        stream = container.add_stream("libx264", FPS, {"preset": "ultrafast", "crf": "20"})
        codec = stream.codec_context
        codec.height, codec.width = frames.shape[1:3]
        codec.thread_count = 1
        # Converted as one tall picture: setting up a converter costs more than a small frame.
        tall = av.VideoFrame.from_ndarray(frames.reshape(-1, *frames.shape[2:]), format="rgb24")
        planes = tall.reformat(format="yuv420p").to_ndarray().reshape(6, -1)
        parts = [part.reshape(len(frames), -1) for part in (planes[:4], planes[4], planes[5])]
        for picture in np.hstack(parts).reshape(len(frames), -1, codec.width):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="yuv420p")))
        container.mux(stream.encode())
    return buffer.getvalue()


def write_toy_set(folder: Location) -> None:
    """Writes the toy set in UCF101's layout, with three splits. classInd.txt comes last."""
    listed = []
    for group in range(GROUPS):
        for clip in range(CLIPS_PER_GROUP):
            # Every class has the same scenes, so appearance says nothing of the label.
            scene = Scene.random(np.random.default_rng([group, clip]))
            for number, motion in enumerate(MOTIONS, 1):
                rng = np.random.default_rng([group, clip, number])
                path = f"{motion}/v_{motion}_g{group + 1:02}_c{clip + 1:02}.mp4"
                video = encode(draw_motion(scene, motion, FRAMES, rng))
                (folder / "UCF-101" / path).write_bytes(video, durable=False)
                listed.append((path, number, group // TEST_GROUPS + 1))
    lists = {}
    for split in (1, 2, 3):
        lists[f"trainlist{split:02}"] = [f"{p} {n}" for p, n, s in sorted(listed) if s != split]
        lists[f"testlist{split:02}"] = [p for p, _, s in sorted(listed) if s == split]
    lists["classInd"] = [f"{number} {motion}" for number, motion in enumerate(MOTIONS, 1)]
    for name, lines in lists.items():
        text = "".join(f"{line}\n" for line in lines)
        (folder / "ucfTrainTestlist" / f"{name}.txt").write_bytes(text.encode())


def stored_toy_set(cache: Location) -> Location:
    """Two processes may write it at once: each file appears whole, and with the same bytes."""
    folder = cache / f"toy-{VERSION}"
    if not (folder / "ucfTrainTestlist" / "classInd.txt").exists():
        write_toy_set(folder)
    return folder
