"""Where segmentation datasets keep their labels and splits: MS-TCN's layout, and Breakfast's."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from csj_ray.config.data import DataConfig
from csj_ray.datasets.listing import VIDEO_SUFFIX
from csj_ray.datasets.names import positions
from csj_ray.datasets.text import SEPARATOR, WHOLE_NUMBER, Lines, as_paths, whole_numbers
from csj_ray.errors import UserError, suggestion
from csj_ray.storage import Location
from csj_ray.tasks.segmentation.data.frame_labels import LABEL, Runs, one_word, read_runs

BREAKFAST_TESTED = {1: range(3, 16), 2: range(16, 29), 3: range(29, 42), 4: range(42, 55)}  # people
COARSE = "segmentation_coarse"  # the folder that Breakfast's annotations unpack to

_BREAKFAST_PATH = re.compile(rf"(?:^|/)(P\d\d)/(\w+)/(P\d\d_[a-z]+)(?:_ch[01])?{VIDEO_SUFFIX}$")
_PERSON = re.compile(r"(P\d+|S\d+|rgb-\d+)[_-]")  # in Breakfast, GTEA and 50Salads


@dataclass(frozen=True)
class Annotations:
    classes: tuple[str, ...]
    splits: dict[str, dict[str, Runs]]  # "train" and "test": each video's labels, by its name
    lists: tuple[Location, ...] = ()  # that give the splits


def person(name: str) -> str:
    """Who is filmed, where the video's name tells; otherwise the name."""
    return found[1] if (found := _PERSON.match(name)) else name


def is_public(names: Iterable[str]) -> bool:
    """Whether they are named as in one of the datasets whose splits MS-TCN's bundles give."""
    return all(map(_PERSON.match, names))


def video_name(path: str) -> str:
    """What MS-TCN's files call a video. Both eyes of Breakfast's stereo camera have one name."""
    if found := _BREAKFAST_PATH.search(path):
        camera = "stereo01" if found[2] == "stereo" else found[2]
        return f"{found[1]}_{camera}_{found[3]}"
    return re.sub(VIDEO_SUFFIX + "$", "", path.rpartition("/")[2])


def is_breakfast(path: str) -> bool:
    return bool(_BREAKFAST_PATH.search(path))


def is_named_as_in_breakfast(path: str) -> bool:
    """In Breakfast's own folders, or in MS-TCN's files."""
    return bool(re.match(r"P\d\d_[a-z]\w*_P\d\d_", video_name(path)))


def read_mstcn(folder: Location, split: int) -> Annotations:
    classes = read_mapping(_present(folder / "mapping.txt"))
    splits: dict[str, dict[str, Runs]] = {"train": {}, "test": {}}
    bundles = {side: folder / "splits" / f"{side}.split{split}.bundle" for side in splits}
    for side, videos in splits.items():
        for name in read_bundle(_present(bundles[side])):
            file = folder / "groundTruth" / f"{name}.txt"
            videos[name] = read_runs(file)
            for label in sorted(set(videos[name].labels) - set(classes)):
                raise UserError(
                    f"{file} has the label {label!r}, which mapping.txt lacks; "
                    f"{suggestion(label, classes)}"
                )
    for name in sorted(splits["train"].keys() & splits["test"].keys()):
        raise UserError(
            f"'{name}' is in both the train and the test bundle of split {split} in {folder}; "
            "remove it from one."
        )
    return Annotations(classes, splits, tuple(bundles.values()))


def read_breakfast(root: Location, videos: Sequence[str], data: DataConfig) -> Annotations:
    """The coarse annotations if they are at hand, or else the `.labels` file beside each video."""
    if data.split not in BREAKFAST_TESTED:
        raise UserError(f"Breakfast has no split {data.split}; choose from 1 to 4.")
    near = (
        [Location.of(data.annotations)]
        if data.annotations
        else [root / COARSE, root.parent / COARSE]
    )
    if folder := next((folder for folder in near if folder.is_dir()), None):
        paths = sorted(path for path, _, _ in folder.walk())
        named = (re.search(r"(?:^|/)(P\d\d_\w+)\.txt$", path) for path in paths)
        files = _one_each((found[1], folder / found.string) for found in named if found)
    else:
        beside = (
            (path, root / f"{path}.labels") for path in reversed(videos) if is_breakfast(path)
        )
        files = {video_name(path): file for path, file in beside if file.exists()}
    if not files or (data.annotations and not folder):
        raise UserError(
            f"{data.annotations or root} has neither MS-TCN's groundTruth folder nor Breakfast's "
            "annotations; set data.annotations to the folder that holds them."
        )
    splits: dict[str, dict[str, Runs]] = {"train": {}, "test": {}}
    for name, file in files.items():
        side = "test" if int(name[1:3]) in BREAKFAST_TESTED[data.split] else "train"
        splits[side][name] = read_runs(file)
    labels = {label for side in splits.values() for runs in side.values() for label in runs.labels}
    return Annotations(tuple(sorted(labels)), splits)


def read_mapping(file: Location) -> tuple[str, ...]:
    """The labels, in the order of their numbers."""
    pattern = rf'"?(?P<number>{WHOLE_NUMBER})"?{SEPARATOR}+{LABEL}'
    lines, found = Lines.read(file).records(pattern, "a number and a label, as in '0 SIL'")
    for name, column in found.items():
        is_first = positions(column, column) == np.arange(len(column))
        lines.require(is_first, f"repeats a {name}; give each label one number")
    order = np.argsort(whole_numbers(found["number"]))
    return tuple(found["label"].take(order).to_pylist())


def read_bundle(file: Location) -> list[str]:
    """The names of the videos, each once."""
    pattern = r'"?(?P<path>[^"\t]*?[^"\t/\\])\.(?i:txt)"?'
    _, found = Lines.read(file).records(pattern, "the name of a ground-truth file, ending in .txt")
    return sorted({path.rpartition("/")[2] for path in as_paths(found["path"]).to_pylist()})


def write_bundle(file: Location, names: Iterable[str]) -> None:
    file.write_bytes("".join(f"{name}.txt\n" for name in names).encode())


def write_mapping(file: Location, classes: Sequence[str]) -> None:
    file.write_bytes(
        "".join(f"{n} {one_word(label)}\n" for n, label in enumerate(classes)).encode()
    )


def _present(file: Location) -> Location:
    if not file.exists():
        raise UserError(f"MS-TCN's layout needs {file}; add it, or check data.root and data.split.")
    return file


def _one_each(named: Iterable[tuple[str, Location]]) -> dict[str, Location]:
    files: dict[str, Location] = {}
    for name, file in named:
        if files.setdefault(name, file) != file:
            raise UserError(
                f"Both {files[name]} and {file} label '{name}'; set data.annotations to a folder "
                "with only one of them."
            )
    return files
