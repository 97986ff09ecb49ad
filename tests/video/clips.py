"""Small generated videos, and the plain decode that they are checked against."""

import struct
from fractions import Fraction

import av
import numpy as np

from csj_ray.storage import Location
from csj_ray.video import Video, probe

X264 = {"x264-params": "keyint=12:min-keyint=12:bframes=3:b-adapt=0:scenecut=0"}


def scan(path):
    return Video(Location.of(path), probe(Location.of(path)))


def picture(number, height, width):
    """A drifting texture, so that no two frames are alike and every one needs its references."""
    y, x = np.mgrid[:height, :width]
    waves = [np.sin((x + 2 * number) / (3 + c)) * np.cos((y - number) / (7 - c)) for c in range(3)]
    return (128 + 100 * np.stack(waves, axis=-1)).astype(np.uint8)


def write(
    path, codec="libx264", options=X264, *, frames=40, size=(48, 64), fps=30, pix_fmt="yuv420p",
    times=None, muxer=None, edit=lambda packets: packets, **settings,
):  # fmt: skip
    """`times` are in frame periods, `edit` changes the packets, and `settings` the encoder."""
    with av.open(str(path), "w", container_options=muxer or {}) as file:
        stream = file.add_stream(codec, rate=Fraction(fps), options=options)
        shape = {"height": size[0], "width": size[1], "pix_fmt": pix_fmt, "thread_count": 1}
        for name, value in (shape | settings).items():
            setattr(stream.codec_context, name, value)
        packets = []
        for number, time in enumerate(times or range(frames)):
            frame = av.VideoFrame.from_ndarray(picture(number, *size), "rgb24")
            frame.pts, frame.time_base = time, 1 / Fraction(fps)
            packets += stream.encode(frame)
        file.mux(edit(packets + stream.encode(None)))
    return path


def with_data(packet, data):
    changed = av.Packet(data)
    for name in ("stream", "time_base", "pts", "dts", "is_keyframe"):
        setattr(changed, name, getattr(packet, name))
    return changed


def set_display_matrix(path, a, b, c, d):
    data = bytearray(path.read_bytes())
    struct.pack_into(">5i", data, data.rindex(b"tkhd") + 44, *(v << 16 for v in (a, b, 0, c, d)))
    path.write_bytes(data)
    return path


def write_sound(path):
    with av.open(str(path), "w") as file:
        stream = file.add_stream("aac", rate=8000, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.float32), "fltp", "mono")
        frame.sample_rate = 8000
        file.mux(stream.encode(frame) + stream.encode(None))
    return path


def straight(path, size=None):
    """Every frame by PyAV alone, turned upright, at `size` or else that of the first."""
    pictures = []
    with av.open(str(path)) as file:
        file.streams.video[0].codec_context.thread_count = 1
        for frame in file.decode(video=0):
            turns = round(frame.rotation / 90)
            order = -1 if turns % 2 else 1
            size = size or (frame.height, frame.width)[::order]
            height, width = size[::order]
            scaled = frame.reformat(width, height, "rgb24", threads=1)
            pictures.append(np.rot90(scaled.to_ndarray(), turns))
    return np.stack(pictures)


def worst_psnr(frames, expected):
    error = np.square(frames.astype(np.float32) - expected).mean(axis=(1, 2, 3)).max()
    return 10 * np.log10(255**2 / max(error, 1e-9))
