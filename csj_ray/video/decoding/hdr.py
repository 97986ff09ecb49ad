"""HDR frames as ordinary ones: Hable's tone curve, in linear light with BT.709's primaries."""

import struct
from functools import cache
from typing import cast

import av
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorTrc
from numpy.typing import NDArray

from csj_ray.video.records import Frames

PQ, HLG = int(ColorTrc.SMPTE2084), int(ColorTrc.ARIB_STD_B67)
TRANSFERS = (PQ, HLG)
WHITE_NITS = 100.0  # the unit of linear light
USUAL_PEAK_NITS = 1000.0  # HLG's reference display, and PQ's if the file names none

Floats = NDArray[np.float32]

# From linear RGB with these primaries to BT.709's. HDR that names none is taken to have BT.2020's.
_FROM_BT2020 = [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
_FROM_P3 = [[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]]
_GAMUTS = {
    int(ColorPrimaries.BT709): np.eye(3).tolist(),
    int(ColorPrimaries.SMPTE432): _FROM_P3,
}


def peak_nits(frame: av.VideoFrame) -> float:
    """The brightest light of the video by its own account, or 0 if it is not HDR."""
    if frame.color_trc not in TRANSFERS:
        return 0.0
    peak = 0.0
    if (levels := frame.side_data.get("CONTENT_LIGHT_LEVEL")) is not None:
        peak = struct.unpack_from("I", cast(bytes, levels))[0]
    if not peak and (display := frame.side_data.get("MASTERING_DISPLAY_METADATA")) is not None:
        # The ninth and tenth of its ratios are the least and most light; two flags follow.
        top, bottom, _, is_given = struct.unpack_from("4i", cast(bytes, display), 72)
        peak = top / bottom if is_given and bottom else 0.0
    return float(peak) if WHITE_NITS <= peak <= 10_000 else USUAL_PEAK_NITS


def tone_mapped(signal: NDArray[np.uint16], frame: av.VideoFrame, peak: float) -> Frames:
    """(H, W, 3), from the frame's RGB signal as (3, H, W). `peak` is in nits."""
    gamut = np.array(_GAMUTS.get(frame.color_primaries, _FROM_BT2020), np.float32)
    light = np.einsum("ij,jhw->ihw", gamut, _light(frame.color_trc).take(signal))
    # The brightest channel sets one gain for all three, which keeps the hue.
    brightest = np.maximum(light.max(0), 1e-6)
    top = _hable(np.float32((peak or USUAL_PEAK_NITS) / WHITE_NITS))
    light *= _hable(brightest) / (brightest * top)
    np.power(light.clip(1e-9, 1, light), np.float32(1 / 2.4), light)  # BT.1886's display
    pixels = np.empty((*signal.shape[1:], 3), np.uint8)
    np.add(light * 255, 0.5, out=pixels.transpose(2, 0, 1), casting="unsafe")
    return pixels


def _hable(x: Floats | np.float32) -> Floats:
    """The usual constants, with the curve's offset divided out so that it is exact near black."""
    return cast(Floats, x * (0.14 * x + 1 / 60) / (x * (0.15 * x + 0.5) + 0.06))


@cache
def _light(transfer: int) -> Floats:
    """For each 16-bit signal, by BT.2100. HLG's display gamma goes on each channel by itself."""
    signal = np.linspace(0, 1, 1 << 16)
    if transfer == PQ:
        power = signal ** (32 / 2523)
        ratio = np.maximum(power - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * power)
        nits = 10_000 * ratio ** (8192 / 1305)
    else:
        upper = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        nits = USUAL_PEAK_NITS * np.where(signal <= 0.5, signal**2 / 3, upper) ** 1.2
    return (nits / WHITE_NITS).astype(np.float32)
