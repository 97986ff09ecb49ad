"""Which pictures of a folder are its frames."""

import pyarrow as pa
import pyarrow.compute as pc

# FFmpeg's decoder for each suffix.
DECODERS = {"jpg": "mjpeg", "jpeg": "mjpeg", "tif": "tiff"} | {
    name: name for name in ("bmp", "pgm", "png", "ppm", "tiff", "webp")
}
PICTURE_SUFFIX = rf"\.(?i:{'|'.join(DECODERS)})"
FEWEST_FRAMES = 2

_NUMBERED = r"(?s)^(?P<folder>.*/)?(?P<head>[^/]*?)(?P<digits>\d{1,15})(?P<tail>[^/\d]*)$"
# Toolkits put the two parts of optical flow beside the frames.
_FLOW = r"(?i)(^|[^a-z])flow([^a-z]|$)|^[xy]_$"


def numbered_pictures(paths: pa.Array) -> pa.Table:
    """Each path's folder, with its slash, and its name as a head, the last digits and a tail.

    All are null for a picture that cannot be a frame.
    """
    parts = pc.extract_regex(paths, _NUMBERED)
    parts = pc.if_else(pc.match_substring_regex(pc.struct_field(parts, "head"), _FLOW), None, parts)
    return pa.table(parts.flatten(), [field.name for field in parts.type])
