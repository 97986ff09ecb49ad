"""Each node's part of the page: its settings, and what it left in its folder."""

import base64
import io
import json
from collections import Counter
from dataclasses import asdict, dataclass, field

import numpy as np
from PIL import Image

from csj_ray.config.validation import Values, WholeConfig, flattened
from csj_ray.records import Record
from csj_ray.records.finding import declared_name
from csj_ray.reporting.page.charts import Chart, charts_of
from csj_ray.storage import Location, check_format
from csj_ray.training.journal import HISTORY_FILE

CLASSES_FILE, FIGURES = "classes.json", "figures"
FORMAT_VERSION = 1  # of those two files
NODES_IN_FULL = 100  # the rest show their loss curve alone
FIGURE_BYTES = 6_000_000  # of all the page's figures, before base64
MOST_CLASSES_IN_A_GRID = 16  # a larger confusion matrix is a picture
DEFAULTS = flattened(asdict(WholeConfig()))


@dataclass
class Details:
    settings: dict[str, str] = field(default_factory=dict)  # those that differ from DEFAULTS
    charts: list[Chart] = field(default_factory=list)
    classes: Values | None = None
    figures: dict[str, str] = field(default_factory=dict)  # data URIs, by name
    is_abridged: bool = False


def read_details(record: Record) -> dict[str, Details]:
    details, room = {}, FIGURE_BYTES
    for place, name in enumerate(_in_turns(record.results)):
        entry = record.results[name]
        node = details[name] = Details(_changed(entry["config"]))
        if entry["status"] != "done":  # its folder may hold the files of another attempt
            continue
        folder, node.is_abridged = record.output / entry["folder"], place >= NODES_IN_FULL
        node.charts = charts_of(logged_rows(folder), "loss" if node.is_abridged else None)
        if node.is_abridged:
            continue
        node.classes = _read(folder / CLASSES_FILE)
        if node.classes and len(node.classes.get("confusion", ())) > MOST_CLASSES_IN_A_GRID:
            node.classes["picture"] = _data_uri(_heat_map(node.classes["confusion"]))
        for file in (folder / FIGURES).children():
            if not file.name.endswith(".png"):
                continue
            if (size := file.info().size) > room:
                node.is_abridged = True
            else:
                room -= size
                node.figures[file.name.removesuffix(".png")] = _data_uri(file.read_bytes())
    return details


def logged_rows(folder: Location) -> list[dict[str, float]]:
    """Of a node's history, if it has one."""
    history = _read(folder / HISTORY_FILE)
    return history["rows"] if history else []


def _in_turns(results: dict[str, Values]) -> list[str]:
    """The first of each kind, then the second, and so on, with repeats of a sweep last."""
    repeats, of_kind, turn = Counter[str](), Counter[str](), {}
    for name, entry in results.items():
        repeats[declared_name(name)] += 1
        of_kind[entry["kind"]] += 1
        turn[name] = (repeats[declared_name(name)], of_kind[entry["kind"]])
    return sorted(results, key=turn.__getitem__)


def _changed(config: Values) -> dict[str, str]:
    # As JSON, since a stored list must equal the tuple that it was.
    texts = {key: json.dumps(value, ensure_ascii=False) for key, value in flattened(config).items()}
    return {k: v for k, v in texts.items() if k not in DEFAULTS or v != json.dumps(DEFAULTS[k])}


def _read(file: Location) -> Values | None:
    if not file.exists():
        return None
    content = dict(file.read_json())
    check_format(content.get("format_version"), FORMAT_VERSION, file)
    return content


def _heat_map(confusion: list[list[int]]) -> bytes:
    """A PNG with a pixel for each count: the darker, the larger its share of the row."""
    counts = np.array(confusion)
    shade = np.sqrt(counts / counts.sum(1, keepdims=True).clip(1))  # so that rare errors show
    image = Image.fromarray((15 * shade).round().astype(np.uint8))
    image.putpalette(np.linspace((255, 255, 255), (29, 78, 216), 16).astype(np.uint8).tobytes())
    image.save(png := io.BytesIO(), "PNG")
    return png.getvalue()


def _data_uri(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()
