"""Tells the user when a node that has trained before must start again under another key."""

from contextlib import suppress
from typing import Any

from csj_ray.graph.keys import digest
from csj_ray.graph.node import Node
from csj_ray.graph.planner import Planned
from csj_ray.nodes.store import Store
from csj_ray.storage import Location, check_format

FORMAT_VERSION = 1


def note_start(store: Store, node: Node, planned: Planned) -> str | None:
    """Records where these settings now train. A sentence, if they last trained elsewhere."""
    file, folder = store.output / "started" / f"{node.identity}.json", planned.job.folder
    now: dict[str, Any] = {
        "format_version": FORMAT_VERSION,
        "folder": store.relative(folder),
        "videos": [len(videos) for videos in planned.videos],
        "data": digest([videos.fingerprint for videos in planned.videos]),
    }
    before = now
    with suppress(FileNotFoundError, ValueError):
        before = file.read_json()
        check_format(before["format_version"], FORMAT_VERSION, file)
    with suppress(OSError):  # the node will report a full disk
        file.write_json(now, durable=False)
    if before["folder"] == now["folder"] or _newest(folder):
        return None
    if not (checkpoint := _newest(store.output / before["folder"])):
        return None
    cause = "its starting weights, its code or its precision have changed"
    if before["data"] != now["data"]:
        was, are = (" + ".join(f"{n:,}" for n in each["videos"]) for each in (before, now))
        cause = f"its videos have changed ({was} before, {are} now)"
    elif planned.replaces_lossy:
        cause = "its last training lost videos that are now back"
    remedy = f"; to go on from the old weights, add weights={checkpoint}"
    return f"{cause}, so it starts from step 0{remedy * node.kind.takes_weights}"


def _newest(node: Location) -> Location | None:
    files = (node / "checkpoints").children()
    return next((file for file in reversed(files) if file.name.startswith("step-")), None)
