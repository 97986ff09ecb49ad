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
    """Why the run cannot be held against the figures that its tables quote, if they quote any."""
    run = record.run
    if not any(row["paper"] for table in run["tables"].values() for row in table["rows"]):
        return reduced(record)
    reasons = [f"scale={run['scale']}"] if run["scale"] else []
    reasons += [
        word
        for word in run["overrides"]
        if not HARMLESS.fullmatch(word.partition("=")[0].lstrip("+"))
    ]
    # A recipe can also shrink itself, by building on one of the scales.
    for entry in [] if run["scale"] else record.results.values():
        if _uses_the_toy_set(entry):
            reasons.append("the toy set")
        if _section(entry).get("max_steps"):
            reasons.append("schedules cut by max_steps")
    for entry in record.results.values():
        if (entry.get("data") or {}).get("origin") not in (None, OFFICIAL):
            reasons.append("a split that is not an official one")
    if not reasons:
        return None
    used = ", ".join(dict.fromkeys(reasons))
    return f"Not comparable with the published figures: this run used {used}."


def reduced(record: Record) -> str | None:
    if scale := record.run["scale"]:
        return f"This run was shrunk by scale={scale}."
    is_toy = any(map(_uses_the_toy_set, record.results.values()))
    return "This run used the toy set of generated videos." if is_toy else None


def incomplete(record: Record) -> str | None:
    # A search is whole without its pruned and failed trials.
    nodes = [name for name in record.run["nodes"] if "trial" not in record.results.get(name, {})]
    lacking = sum(record.results.get(name, {}).get("status") != "done" for name in nodes)
    return f"Incomplete: no result for {lacking:,} of {len(nodes):,} nodes." if lacking else None


def _section(entry: Values) -> Values:
    return dict(entry["config"].get("train" if entry["kind"] == "pretrain" else entry["kind"], {}))


def _uses_the_toy_set(entry: Values) -> bool:
    return bool((_section(entry).get("data") or entry["config"]["data"])["dataset"] == "toy")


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
