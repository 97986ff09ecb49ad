"""Stills with lists of their own: SUN397's scenes, and the actions of PASCAL VOC."""

import posixpath
from collections.abc import Iterator
from xml.etree import ElementTree

from csj_ray.config.data import DataConfig
from csj_ray.datasets.text import Lines, as_paths
from csj_ray.errors import UserError
from csj_ray.methods.ssfa.images.pictures import Box, Files, ImageSet
from csj_ray.storage import Location

VOC_ACTIONS = (
    *("jumping", "phoning", "playinginstrument", "reading", "ridingbike"),
    *("ridinghorse", "running", "takingphoto", "usingcomputer", "walking"),
)


def read_sun397(files: Files, data: DataConfig) -> ImageSet:
    """One of the ten official partitions, whose lines are /LETTER/CLASS[/KIND]/sun_NAME.jpg."""
    lists = Files.below(Location.of(data.annotations)) if data.annotations else files
    listed = {}
    for split, word in (("train", "Training"), ("test", "Testing")):
        lines = Lines.read(lists.root / lists.one(f"{word}_{data.split:02}.txt"))
        lines.require(lines.matching(r"[/\\].+[/\\].+\.jpg$"), "is not a path; correct the line")
        listed[split] = [path.lstrip("/") for path in as_paths(lines.text).to_pylist()]
    scenes = sorted({posixpath.dirname(path) for paths in listed.values() for path in paths})
    labels = {scene: label for label, scene in enumerate(scenes)}
    # The folder that the archive unpacked to may lie anywhere below the root.
    by_name = {posixpath.basename(path): path for path in listed["train"]}
    found = ((path, by_name.get(posixpath.basename(path))) for path in sorted(files.stamps))
    top = next(
        (path.removesuffix(tail) for path, tail in found if tail and path.endswith(tail)), ""
    )
    entries = [
        files.entry(path, split, labels[posixpath.dirname(path)], [top + path])
        for split, paths in listed.items()
        for path in paths
    ]
    return ImageSet([scene.partition("/")[2] for scene in scenes], entries)


def read_voc(files: Files, data: DataConfig) -> ImageSet:
    """Each person who does just one of the ten actions. The test's labels are not public."""
    entries = []
    for split, word in (("train", "train"), ("test", "val")):
        listing = files.one(f"ImageSets/Action/{word}.txt")
        top = listing.removesuffix(f"ImageSets/Action/{word}.txt")
        for image in Lines.read(files.root / listing).text.to_pylist():
            people = _people(files.root / f"{top}Annotations/{image}.xml")
            for number, (label, box) in enumerate(people, 1):
                paths = [f"{top}JPEGImages/{image}.jpg"]
                entries.append(files.entry(f"{image}#{number}", split, label, paths, image, box))
    return ImageSet(VOC_ACTIONS, entries)


def _people(file: Location) -> Iterator[tuple[int, Box]]:
    try:
        for person in ElementTree.fromstring(file.read_bytes()).iterfind("object"):
            does = [int(person.findtext(f"actions/{action}", "0")) for action in VOC_ACTIONS]
            if sum(does) == 1:
                left, top, right, bottom = (
                    float(person.findtext(f"bndbox/{edge}", ""))
                    for edge in ("xmin", "ymin", "xmax", "ymax")
                )
                yield does.index(1), (left - 1, top - 1, right, bottom)  # pixels count from 1
    except (FileNotFoundError, ElementTree.ParseError, ValueError) as error:
        raise UserError(f"{file} is missing or damaged; unpack the dataset again.") from error
