"""Peak memory of segmenting one long video: python -m benchmarks.segmentation MINUTES"""

import resource
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np

from csj_ray.datasets import toy
from csj_ray.storage import Location


def write_video(file: Path, minutes: int) -> None:
    """Ten seconds of a toy motion, over and over."""
    rng, frames = np.random.default_rng(0), 10 * toy.FPS
    piece = file.with_suffix(".piece.mp4")
    piece.write_bytes(toy.encode(toy.draw_motion(toy.Scene.random(rng), "Up", frames, rng)))
    with av.open(piece) as source, av.open(file, "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        for repeat in range(6 * minutes):
            source.seek(0)
            for packet in source.demux():
                if packet.size:
                    packet.pts = packet.dts = packet.pts + int(10 * repeat / packet.time_base)
                    packet.stream = stream
                    target.mux(packet)


def memory(folder: Path, minutes: int) -> None:
    import torch

    from csj_ray.config.network import ClipConfig, ModelConfig
    from csj_ray.evaluation.encoder import Encoder
    from csj_ray.models.r2d3d import R2D3D
    from csj_ray.tasks.segmentation.config import TcnConfig
    from csj_ray.tasks.segmentation.mstcn import MSTCN
    from csj_ray.tasks.segmentation.segmenter import segment_video, segmenter_weights

    torch.set_num_threads(1)
    write_video(file := folder / f"{minutes}.mp4", minutes)
    encoder = Encoder(R2D3D(ModelConfig(depth=10, width=8)), ClipConfig(8, 2, 32, 36))
    head = MSTCN(encoder.backbone.features, len(toy.MOTIONS), TcnConfig())
    segments = segment_video(segmenter_weights(encoder, head, toy.MOTIONS, 15), Location.of(file))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{segments[-1].end:.0f} s of video: {peak:.0f} MiB at the peak")


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        memory(Path(scratch), int(sys.argv[1]) if sys.argv[1:] else 15)
