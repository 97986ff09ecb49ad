"""What the names of files say, and which file a listed name means. All on Arrow arrays."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from csj_ray.config.data import SplitNames
from csj_ray.datasets.listing import TEXT_SUFFIX, VIDEO_SUFFIX, Listing
from csj_ray.errors import UserError

Integers = NDArray[np.int64]

# The names that each dataset gives its clips, without the suffix.
UCF101_CLIP = r"(?i:v_[a-z0-9]+_g\d+_c\d+)"
HMDB51_CLIP = r".+_[fhlu]_[cn]m_np\d+_[a-z]{2}_[a-z]{3}_\d+"
YOUTUBE_ID = r"[\w-]{11}"
KINETICS_TIMES = r"_\d{6}_\d{6}"

SPLIT_WORD = (
    r"(?<![a-z])(train|val|eval|test)(?:ing|id|idate|idation|uation)?(?:list|set)?(?![a-z])"
)
# Videos under such a name are kept from training, but it does not say for which split.
VAGUE_SPLIT = (
    r"(?<![a-z])(dev(el(opment)?)?|h[eo]ld_?-?out|query|gallery|unseen|trainval|tst|^te$)(?![a-z])"
)
FOLD_WORD = r"(?<![a-z])(k?fold|split)s?(?![a-z])"


def split_named(name: str, names: SplitNames | None = None) -> str | None:
    """The one split that the name of a list or a folder mentions, as in `videos_val`."""
    lower = name.lower()
    for split, own in own_names(names).items():
        if own in (
            lower,
            re.sub(rf"({TEXT_SUFFIX}|\.jsonl?)$", "", lower),
            lower.removesuffix(".0"),
        ):
            return split
    splits = {"val" if word == "eval" else word for word in re.findall(SPLIT_WORD, words(name))}
    return str(splits.pop()) if len(splits) == 1 else None


def words(name: str) -> str:
    """`TrainData` as `train_data`."""
    return re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower()


def marked_for_scoring(texts: pa.Array) -> str | None:
    """One that says test or val, if most of these say a split, and some say train."""
    train, scored = (
        np.asarray(pc.match_substring_regex(texts, f"(?i)(^|[^a-z])({word})([^a-z]|$)"))
        for word in ("train(ing)?", "test(ing)?|val(id(ation)?)?|eval")
    )
    only_scored = scored & ~train
    if (train & ~scored).any() and only_scored.any() and (train ^ scored).mean() > 0.5:
        return str(texts[int(only_scored.argmax())])
    return None


def is_kept_aside(paths: pa.Array, trained: pa.Array, names: SplitNames) -> pa.Array:
    """Whether each lies in a folder that is named for scoring, and holds no `trained` video."""

    def aside(folder: str) -> str | None:
        parts = folder.split("/")
        for depth, part in enumerate(parts, 1):
            if split_named(part, names) in ("val", "test") or re.search(VAGUE_SPLIT, words(part)):
                return "/".join(parts[:depth])
        return None

    shared = {None, *map(aside, pc.unique(folder_names(trained)).to_pylist())}
    ours = folder_names(paths)
    kept = [folder for folder in pc.unique(ours).to_pylist() if aside(folder) not in shared]
    return pc.is_in(ours, pa.array(kept, ours.type))


def own_names(names: SplitNames | None) -> dict[str, str]:
    given = vars(names or SplitNames())
    return {split: str(name).lower() for split, name in given.items() if name is not None}


def joined(*parts: Any) -> pa.Array:
    """Joins arrays and constants, row by row."""
    return pc.binary_join_element_wise(*(pc.cast(part, pa.large_string()) for part in (*parts, "")))


def numbered(values: Any) -> Integers:
    """Numbers the distinct values from 0, in order of first appearance."""
    encoded = pc.dictionary_encode(values, null_encoding="encode")
    whole = encoded.combine_chunks() if isinstance(encoded, pa.ChunkedArray) else encoded
    return np.array(whole.indices, np.int64)


def positions(wanted: Any, among: Any) -> Integers:
    """Where each wanted value first appears, or -1."""
    return np.array(pc.index_in(wanted, among, skip_nulls=True).fill_null(-1), np.int64)


def file_names(paths: pa.Array) -> pa.Array:
    parts = pc.split_pattern(paths, "/", max_splits=1, reverse=True)
    return parts.values.take(np.asarray(parts.offsets)[1:] - 1)


def folder_names(paths: pa.Array) -> pa.Array:
    """Each path up to its last slash, with that slash."""
    return pc.replace_substring_regex(paths, "[^/]*$", "")


def stems(paths: pa.Array) -> pa.Array:
    return pc.replace_substring_regex(paths, VIDEO_SUFFIX + "$", "")


def loosely(paths: pa.Array) -> pa.Array:
    """What stays the same when a file is converted, or copied to another system."""
    return pc.utf8_lower(pc.utf8_normalize(stems(paths), "NFKC"))


def source_videos(paths: pa.Array) -> pa.Array:
    """The video that each clip was cut from, where its name tells; otherwise its own path."""
    names = stems(file_names(paths))
    for clip, tail in (
        (UCF101_CLIP, r"_[cC]\d+$"),
        (HMDB51_CLIP, r"(_[^_]+){6}$"),
        (YOUTUBE_ID + KINETICS_TIMES, KINETICS_TIMES + "$"),
    ):
        fits = pc.match_substring_regex(names, f"^{clip}$")
        sources = pc.replace_substring_regex(names.filter(fits), tail, "")
        paths = pc.replace_with_mask(paths, fits, sources)
    return paths


def find_files(listing: Listing, spellings: Iterable[tuple[pa.Array, pa.Array]]) -> Integers:
    """Each listed video's row in the listing, or -1.

    A spelling is (a key for each listed video, a key or null for each file). The first spelling
    that finds a video settles it.
    """
    rows = np.empty(0, np.int64)
    for wanted, offered in spellings:
        rows = rows if len(rows) else np.full(len(wanted), -1)
        unsettled = np.flatnonzero(rows < 0)
        if offered.null_count < len(offered):
            rows[unsettled] = _only_matches(listing, wanted.take(unsettled), offered)
        if (rows >= 0).all():
            break
    return rows


def _only_matches(listing: Listing, wanted: pa.Array, offered: pa.Array) -> Integers:
    codes = numbered(pa.concat_arrays([offered, wanted]))
    files, listed = codes[: len(offered)], codes[len(offered) :]
    for row in np.flatnonzero(np.bincount(files, minlength=len(codes))[listed] > 1)[:1]:
        one, other, *_ = sorted(listing.paths.filter(files == listed[row]).to_pylist())
        raise UserError(
            f"The listed video '{wanted[row]}' could be '{one}' or '{other}' in {listing.root}; "
            "remove one, or choose a folder that holds only one copy."
        )
    owners = np.full(len(codes), -1)
    owners[files] = np.arange(len(files))
    return np.asarray(owners[listed])


def find_by_name(listing: Listing, listed: pa.Array) -> Integers:
    """Finds videos whose file names are unique in their dataset, whatever folders they are in."""
    wanted, offered = file_names(listed), file_names(listing.paths)
    return find_files(listing, [(wanted, offered), (loosely(wanted), loosely(offered))])
