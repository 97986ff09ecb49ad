"""Times torchcodec and decord for `benchmarks.decoding`, among the peers."""

import time
from functools import partial

import torch
from torchcodec.decoders import VideoDecoder
from torchcodec.transforms import Resize

import decord  # isort: skip  (it crashes if it is loaded before torch)


def torchcodec_scaling(path, indices, size, seek_mode):
    decoder = VideoDecoder(
        path, dimension_order="NHWC", seek_mode=seek_mode, transforms=[Resize(size)]
    )
    return decoder.get_frames_at(indices).data


def torchcodec_then_torch(path, indices, size, seek_mode):
    frames = VideoDecoder(path, seek_mode=seek_mode).get_frames_at(indices).data
    resized = torch.nn.functional.interpolate(frames, size, mode="bilinear", antialias=True)
    return resized.permute(0, 2, 3, 1)


def decord_scaling(path, indices, size):
    reader = decord.VideoReader(path, height=size[0], width=size[1], num_threads=1)
    return reader.get_batch(indices).asnumpy()


SETTINGS = {"decord": decord_scaling} | {
    f"{read.__name__} {mode}": partial(read, seek_mode=mode)
    for read in (torchcodec_scaling, torchcodec_then_torch)
    for mode in ("exact", "approximate")
}


def seconds(path, clips, size):
    """Of CPU, under every setting."""
    torch.set_num_threads(1)
    taken = {}
    for name, read in SETTINGS.items():
        start = time.process_time()
        for indices in clips:
            assert tuple(read(path, indices, size).shape) == (len(indices), *size, 3)
        taken[name] = time.process_time() - start
    return taken
