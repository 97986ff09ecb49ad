"""The layouts, and how one is chosen for a folder."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace

import pyarrow.compute as pc

from csj_ray.config.data import NO_COLUMN, DataConfig
from csj_ray.datasets import names
from csj_ray.datasets.layouts import folders, hmdb51, kinetics, known, path_lists, ucf101
from csj_ray.datasets.layouts.headings import PATH_HEADINGS
from csj_ray.datasets.layouts.json_tables import JSON_SUFFIX
from csj_ray.datasets.layouts.list_search import (
    LIST_SUFFIX,
    has_ids,
    is_bare_split,
    nearest,
    texts_in,
    texts_nearby,
)
from csj_ray.datasets.layouts.manifest import DatasetFiles, Manifest
from csj_ray.datasets.layouts.times import has_times
from csj_ray.datasets.layouts.unread_splits import refuse_unread_splits
from csj_ray.datasets.listing import KINDS_NAMED, TEXT_SUFFIX, VIDEO_SUFFIX, Listing, list_folder
from csj_ray.datasets.text import MAX_TITLE_LINES, head
from csj_ray.errors import UserError
from csj_ray.plugins import imported
from csj_ray.storage import Location


@dataclass(frozen=True)
class Layout:
    read: Callable[[DatasetFiles], Manifest]
    list_name: str = ""  # a pattern for the names of its lists, if it has any
    list_content: str = ""  # and for something near their start, if the name is not enough
    clip_name: str = ""  # a pattern for its videos' names, if the dataset fixes them


_ANY_NAME = rf"(.*({names.SPLIT_WORD}|label|annot|kinetics).*|(file|video)?_?list)"
_EPIC_LIST = r"(EPIC_(100_)?)?(train|val|validation|test)(_timestamps|_action_labels)?\.csv"
_EPIC_HEADER = r"(?m)^(?=.*participant.id).*start.timestamp"
_ACTIVITYNET_LIST = r"activity_?net.*\.json"
_SSV2_LIST = rf".*{names.SPLIT_WORD}.*\.json"
_KINETICS_CLIP = f"{names.YOUTUBE_ID}({names.KINETICS_TIMES})?"
LAYOUTS = {
    "ucf101": Layout(ucf101.read_ucf101, ucf101.LIST_NAME, clip_name=names.UCF101_CLIP),
    "hmdb51": Layout(hmdb51.read_hmdb51, hmdb51.LIST_NAME, clip_name=names.HMDB51_CLIP),
    "kinetics": Layout(
        kinetics.read_kinetics, _ANY_NAME + TEXT_SUFFIX, kinetics.ID_HEADING, _KINETICS_CLIP
    ),
    "ssv2": Layout(known.SSV2.read, _SSV2_LIST, r'"template"\s*:', r"\d+"),
    "epic": Layout(known.EPIC.read, _EPIC_LIST, _EPIC_HEADER, r"P\d\d_\d+"),
    "activitynet": Layout(
        known.ACTIVITYNET.read,
        _ACTIVITYNET_LIST,
        '"(database|taxonomy)"',
        f"(v_)?{names.YOUTUBE_ID}",
    ),
    "list": Layout(path_lists.read_lists, _ANY_NAME + LIST_SUFFIX, VIDEO_SUFFIX + r"\b"),
    "classes": Layout(folders.read_classes),
    "folder": Layout(folders.read_folder),
}

TRIMMED = ("ucf101", "hmdb51", "kinetics")  # clips of one action, which count alike in pretraining
OFFICIAL = (*TRIMMED, "ssv2", "epic", "activitynet")

Lists = dict[str, list[Location]]  # by layout


def read_manifest(listing: Listing, data: DataConfig) -> tuple[str, Manifest]:
    if ":" in data.dataset:
        return data.dataset, _read(_own_layout(data), listing, _own_lists(listing, data), data)
    choices = [name for name in LAYOUTS if data.dataset in ("auto", name)]
    with_lists = [name for name in choices if LAYOUTS[name].list_name]
    if found := _find_lists(listing, data, with_lists):
        name, lists = _choose(found, listing.root)
    elif not len(listing.paths) and not data.annotations:
        usual = listing.others.most_common(KINDS_NAMED)
        others = f" (it has {', '.join(f'{n:,} {kind}' for kind, n in usual)})" * bool(usual)
        raise UserError(
            f"There are no videos in {listing.root}{others}; unpack them there, or choose another "
            "folder."
        )
    elif data.annotations or with_lists == choices:
        raise UserError(
            f"Found no lists for the dataset '{data.dataset}' in "
            f"{data.annotations or listing.root}; give their folder or file as the annotations, "
            "or give none and choose the dataset 'classes' or 'folder'"
            + (" with data.official=false." if data.official else ".")
        )
    elif data.dataset == "auto":
        has_classes = folders.has_class_folders(listing.paths, data.names)
        name, lists = "classes" if has_classes else "folder", []
    else:
        name, lists = data.dataset, []
    if data.split != 1 and name not in ("ucf101", "hmdb51"):
        raise UserError(f"A '{name}' dataset has no split {data.split}; leave the split at 1.")
    of_tables = {f"columns.{role}": column for role, column in vars(data.columns).items()}
    for setting, value in (of_tables | {"multilabel": data.multilabel}).items():
        is_read = LAYOUTS[name].list_content or (setting, value) == ("columns.group", NO_COLUMN)
        if value and not is_read:
            raise UserError(
                f"data.{setting} is '{value}', but {listing.root} is read as '{name}', "
                "without a table; give the table as data.annotations."
            )
    manifest = _read(LAYOUTS[name], listing, lists, data)
    if data.dataset == "auto" and name not in OFFICIAL and not data.official:
        refuse_unread_splits(listing, data, manifest)
    return name, manifest


def _read(layout: Layout, listing: Listing, lists: list[Location], data: DataConfig) -> Manifest:
    manifest = layout.read(DatasetFiles(listing, lists, data.split, data))
    for split, name in names.own_names(data.names).items():
        if split not in manifest.splits or layout in (
            LAYOUTS["ucf101"],
            LAYOUTS["hmdb51"],
            LAYOUTS["folder"],
        ):
            raise UserError(
                f"data.names.{split} is '{name}', but no folder, list or value of a split column "
                f"in {listing.root} gives that split; check the name."
            )
    return replace(manifest, lists=lists) if manifest.lists is None else manifest


def _own_layout(data: DataConfig) -> Layout:
    """A user's own, named as "module:NAME"."""
    if not isinstance(layout := imported(data.dataset, "layout"), Layout):
        raise UserError(f"'{data.dataset}' is not a csj_ray.Layout.")
    return layout


def _own_lists(listing: Listing, data: DataConfig) -> list[Location]:
    layout = _own_layout(data)
    texts = texts_in(list_folder(Location.of(data.annotations)) if data.annotations else listing)
    return [file for file in texts if _is_named(file, layout) and _has_content(file, layout)]


def _choose(found: Lists, root: Location) -> tuple[str, list[Location]]:
    # Toolkits leave lists of paths beside the official ones, which are to be trusted more.
    name, *others = [name for name in found if name != "list"] or ["list"]
    if others:
        raise UserError(
            f"There are lists for both {name} and {others[0]} in or by {root}; say which dataset "
            "it is."
        )
    lists = [file for file in found[name] if not any(_outdoes(f, file, name) for f in found[name])]
    if name == "list":
        return name, lists
    seen: dict[str, Location] = {}
    for file in lists:
        twin = seen.setdefault(file.name.lower(), file)
        if twin != file and twin.read_bytes() != file.read_bytes():
            raise UserError(f"{twin} and {file} differ; give one's folder as the annotations.")
    return name, list(seen.values())


def _outdoes(file: Location, other: Location, layout: str) -> bool:
    """Whether `other` is a second copy of a split's list. The account names it as not read."""
    if layout == "kinetics":  # CVDF's scripts unpack more of them below their own
        is_first = other.parent != file.parent and other.is_inside(file.parent)
    else:
        is_first = layout == "list" and _is_json(other) and not _is_json(file)
        is_first = is_first and bool(names.split_named(other.name) or not is_bare_split(file))
    return is_first and names.split_named(other.name) in (None, names.split_named(file.name))


def _find_lists(listing: Listing, data: DataConfig, choices: list[str]) -> Lists:
    if data.annotations:
        given = Location.of(data.annotations)
        if not given.exists():
            raise UserError(f"The annotations {given} do not exist; check the path.")
        if given.is_dir():
            return _lists_among(texts_in(list_folder(given)), choices, listing, data)
        return _lists_like(given, choices, listing)
    if inside := _lists_among(texts_in(listing), choices, listing, data):
        return inside
    # Lists outside the root may be another dataset's, so the videos' names must fit them.
    fitting = [name for name in choices if name == data.dataset or _fits(listing, LAYOUTS[name])]
    return _lists_among(texts_nearby(listing.root), fitting, listing) if fitting else {}


def _fits(listing: Listing, layout: Layout) -> bool:
    fits = pc.match_substring_regex(listing.paths, f"(^|/){layout.clip_name}({VIDEO_SUFFIX})?$")
    return bool(fits.true_count * 2 > len(fits))


def _lists_among(
    files: list[Location], choices: list[str], listing: Listing, data: DataConfig | None = None
) -> Lists:
    found: Lists = {}
    unknown, own = [], names.own_names(data.names if data else None).values()
    for file in files:
        if "list" in choices and re.sub(LIST_SUFFIX + "$", "", file.name.lower()) in own:
            found.setdefault("list", []).append(file)
            continue
        named = [name for name in choices if _is_named(file, LAYOUTS[name])]
        if name := next((name for name in named if _has_content(file, LAYOUTS[name])), None):
            found.setdefault(name, []).append(file)
        elif named:
            unknown.append(file)
    if "list" in choices and found.keys() <= {"list"}:
        of_ids = _lists_of_ids(unknown, found.get("list", []), listing)
        lists = [*found.get("list", []), *of_ids]
        if all(map(is_bare_split, lists)):
            others = [file for file in files if not (lists and names.split_named(file.name))]
            lists += _tables_of_times(others, listing)
        if lists:
            found["list"], unknown = lists, [file for file in unknown if file not in lists]
    # A split's list that is empty or damaged must be refused by its reader, not passed over.
    families = {_family(file): name for name, lists in found.items() for file in lists}
    for file in unknown:
        if _family(file) in families:
            found[families[_family(file)]].append(file)
        elif "list" in choices and _must_be_list(file):
            found.setdefault("list", []).append(file)
    return found


def _lists_of_ids(
    files: list[Location], of_paths: list[Location], listing: Listing
) -> list[Location]:
    """Ids are weak evidence: a map of classes has numbers too, and so has a log."""
    files = [file for file in nearest(files) if has_ids(file, listing)]
    splits = {names.split_named(file.name) for file in (*files, *of_paths)}
    is_table = re.compile(rf"(?s).*\b({'|'.join(PATH_HEADINGS)})\b|.*\{{.*\{{".encode()).match
    kept = [
        file
        for file in files
        if names.split_named(file.name)
        or is_table(head(file))
        or not (_is_json(file) or "train" in splits or of_paths)
    ]
    splits = {names.split_named(file.name) for file in (*kept, *of_paths)}
    return kept if splits & {"train", None} else []


def _tables_of_times(files: list[Location], listing: Listing) -> list[Location]:
    """Whatever they are called."""
    return [
        file
        for file in nearest(files)
        if has_times(_header(file))
        and (_has_content(file, LAYOUTS["list"]) or has_ids(file, listing))
    ]


def _header(file: Location) -> str:
    text = head(file).decode(errors="replace")
    lines = text.splitlines()[:MAX_TITLE_LINES]
    return (
        text
        if _is_json(file)
        else next((line for line in lines if not re.search(r"\d", line) and has_times(line)), "")
    )


def _is_json(file: Location) -> bool:
    return bool(re.search(JSON_SUFFIX + "$", file.name))


def _must_be_list(file: Location) -> bool:
    """A split's, or the labels as a failed export leaves them: a header at most."""
    name, no_rows = file.name.lower(), rf"\W*(.*\b({PATH_HEADINGS[0]})\b.*)?\s*"
    if re.fullmatch(f"(labels?|annotations?){TEXT_SUFFIX}", name):
        return bool(re.fullmatch(no_rows.encode(), head(file)))
    if re.fullmatch(names.SPLIT_WORD + TEXT_SUFFIX, name):
        return True
    known = f"({names.SPLIT_WORD}|labels|annotations){JSON_SUFFIX}|{_EPIC_LIST}|{_ACTIVITYNET_LIST}"
    return bool(re.fullmatch(known, name, re.IGNORECASE)) and not head(file).strip()


def _lists_like(file: Location, choices: list[str], listing: Listing) -> Lists:
    """One file is the only list, unless its layout needs those beside it too."""
    for name in choices:
        layout = LAYOUTS[name]
        if layout.list_content:
            # People keep their own videos in ActivityNet's format, so only its name tells.
            is_named = name != "activitynet" or _is_named(file, layout)
            if name == choices[-1] or (is_named and _has_content(file, layout)):
                return {name: [file]}
        elif _is_named(file, layout):
            return _lists_among(file.parent.children(), [name], listing)
    return {}


def _family(file: Location) -> tuple[Location, str]:
    """What the lists of a dataset's splits have in common."""
    return file.parent, re.sub(names.SPLIT_WORD, "*", file.name.lower())


def _is_named(file: Location, layout: Layout) -> bool:
    return bool(re.fullmatch(layout.list_name, file.name, re.IGNORECASE))


def _has_content(file: Location, layout: Layout) -> bool:
    return not layout.list_content or bool(re.search(layout.list_content.encode(), head(file)))
