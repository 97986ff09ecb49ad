"""What a reader must know before trusting a number."""

import re

from csj_ray.config.validation import Values
from csj_ray.datasets.account import OFFICIAL, in_words
from csj_ray.records import FORMAT_VERSION, Record
from csj_ray.storage import check_format

LEFT_OUT_FILE = "left_out.json"  # in a node's folder: all of them
# Overrides that say where, how fast or how often to run, and leave the experiment as it is.
HARMLESS = re.compile(
    r"output|cache_dir|runtime|only|retries|wait_for_machines|description|scale|log_every"
    r"|(compute|checkpoint|monitor|tables)\..*"
    r"|(.*\.)?(seed|root|annotations|split|max_missing|workers)"
)


def incomparable(record: Record) -> str | None:
    """A sentence that says why the run cannot be held against the paper, if it cannot."""
    run = record.run
    reasons = [f"scale={run['scale']}"] if run["scale"] else []
    reasons += [
        word
        for word in run["overrides"]
        if not HARMLESS.fullmatch(word.partition("=")[0].lstrip("+"))
    ]
    # A recipe can also shrink itself, by building on one of the scales.
    for entry in [] if run["scale"] else record.results.values():
        config = entry["config"]
        section = config.get("train" if entry["kind"] == "pretrain" else entry["kind"], {})
        if (section.get("data") or config["data"])["dataset"] == "toy":
            reasons.append("the toy set")
        if section.get("max_steps"):
            reasons.append("schedules cut by max_steps")
    for entry in record.results.values():
        if (entry.get("data") or {}).get("origin") not in (None, OFFICIAL):
            reasons.append("a split that is not an official one")
    if not reasons:
        return None
    return f"Not comparable with the paper: this run used {', '.join(dict.fromkeys(reasons))}."


def accounts(record: Record) -> list[list[str]]:
    """Of each dataset, in words."""
    found = (entry.get("data") for entry in record.results.values())
    return [list(lines) for lines in dict.fromkeys(tuple(in_words(each)) for each in found if each)]


def uses_frame_cache(entry: Values) -> bool:
    return bool(entry["frame_cache"])


def left_out_count(entry: Values) -> int:
    return int(entry["metrics"].get("left_out", 0))


def left_out_videos(record: Record) -> dict[str, str]:
    """Why each video was left out, of any node."""
    videos: dict[str, str] = {}
    for entry in record.results.values():
        listed = entry["left_out"]
        if left_out_count(entry) > len(listed) and entry["kind"] != "mean":
            file = record.output / entry["folder"] / LEFT_OUT_FILE
            if file.exists():
                stored = file.read_json()
                check_format(stored.get("format_version"), FORMAT_VERSION, file)
                listed = listed + stored["videos"]
        videos |= {video["path"]: video["reason"] for video in listed}
    return videos
