"""Looks a folder of frames over once."""

import hashlib
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import fs

from csj_ray.storage import Location
from csj_ray.video.decoding.first_frame import described
from csj_ray.video.decoding.timeline import check_length
from csj_ray.video.folders.names import FEWEST_FRAMES, PICTURE_SUFFIX, numbered_pictures
from csj_ray.video.folders.pictures import PictureDecoder, add_picture, read_pictures
from csj_ray.video.formats import SUFFIXES
from csj_ray.video.records import BrokenVideo, Integers, VideoInfo, pack

FPS = 30.0  # pictures have no rate of their own

_ENDINGS = {b"\xff\xd8": b"\xff\xd9", b"\x89P": b"IEND"}  # of JPEG and PNG, by their beginnings


def holds_frames(folder: Location) -> bool:
    """Whether it has numbered pictures, and neither videos nor other folders."""
    found = [each for each in folder.listing() if each.base_name[0] != "."]
    if any(not each.is_file or each.extension.lower() in SUFFIXES for each in found):
        return False
    return bool(_series(found))


def probe_folder(folder: Location) -> VideoInfo:
    pattern, present = _sequence(folder)
    step = int(np.gcd.reduce(np.diff(present)))
    count = int(present[-1] - present[0]) // step + 1
    if count > 2 * len(present):
        raise BrokenVideo(folder, "most numbers are missing, so its pictures are not frames")
    check_length(folder, count)
    numbers = present[0] + step * np.arange(count)

    decoder, state = PictureDecoder(pattern), hashlib.sha256()
    is_lost, size, first, last = np.ones(count, bool), 0, None, b""
    for number, (data, _) in enumerate(read_pictures(folder, pattern, numbers.tolist())):
        add_picture(state, data)
        size += len(data)
        if _is_whole(data) and (first := first or decoder.decode(data)):
            is_lost[number], last = False, data
    if first is None:
        raise BrokenVideo(folder, "undecodable")
    final = decoder.decode(last) or first
    if (final.width, final.height) != (first.width, first.height):
        raise BrokenVideo(folder, "its pictures differ in size, so they are not frames")
    info = VideoInfo(
        count,
        FPS,
        first.width,
        first.height,
        state.hexdigest()[:32],
        size,
        stamps=pack(numbers),
        starts=pack(np.arange(count)),
        pattern=pattern,
    )
    return described(folder, info, first, is_lost)


def _series(files: list[fs.FileInfo]) -> list[dict[str, Any]]:
    """Pictures whose names differ only in a number: their `head`, `tail` and `digits_list`."""
    listed = (file.base_name for file in files if file.is_file)
    names = pa.array(
        [name for name in listed if name.isprintable() and name[0] != "."], pa.string()
    )
    pictures = numbered_pictures(
        names.filter(pc.match_substring_regex(names, PICTURE_SUFFIX + "$"))
    )
    groups = pictures.drop_null().group_by(["head", "tail"]).aggregate([("digits", "list")])
    return [row for row in groups.to_pylist() if len(row["digits_list"]) >= FEWEST_FRAMES]


def _sequence(folder: Location) -> tuple[str, Integers]:
    """The %-format of the frames' names, and their numbers in order."""
    found = _series(folder.listing())
    if not found:
        raise BrokenVideo(folder, "a folder without numbered pictures")
    if found[1:]:
        one, other, *_ = sorted(f"{row['head']}*{row['tail']}" for row in found)
        raise BrokenVideo(folder, f"several series of pictures: {one} and {other}")
    head, tail, digits = (found[0][key] for key in ("head", "tail", "digits_list"))
    width = min(map(len, digits))
    if any(len(each) > width and each[0] == "0" for each in digits):
        raise BrokenVideo(folder, "its pictures' numbers are padded unevenly")
    pattern = f"{head.replace('%', '%%')}%0{width}d{tail.replace('%', '%%')}"
    return pattern, np.sort(np.array([int(each) for each in digits], np.int64))


def _is_whole(data: bytes) -> bool:
    """Whether an extraction that was cut short, or a full disk, has spared the picture."""
    ending = _ENDINGS.get(data[:2])
    return data.rfind(ending) > len(data) // 2 if ending else any(data[:2])
