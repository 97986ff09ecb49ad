"""What a stored file is, and where it came from. Our own files are described without torch."""

import json
import math
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from typing import Any

from csj_ray.errors import UserError
from csj_ray.models.header import METADATA, read_header
from csj_ray.models.provenance import Provenance, record_in
from csj_ray.storage import Location

Values = dict[str, Any]


def describe(file: Location) -> Values:
    """Of an encoder, a checkpoint, an export, a file of DPC's, or the features of `csj embed`."""
    with file.open() as opened:
        start, size = opened.read(9), opened.size()
    if start.startswith(b"PAR1"):
        found = _features(file)
    elif file.name.lower().endswith(".onnx"):
        found = _onnx(file)
    elif (header := read_header(file)).about.get("model"):
        if header.size != size:
            raise UserError(f"{file} is damaged: it has {size:,} of its {header.size:,} bytes.")
        found = _weights(header.about, header.shapes, file)
    else:
        found = _loaded(file)
    return {"file": str(file), "bytes": size, **found}


def _weights(about: Values, shapes: Mapping[str, Sequence[int]], file: Location) -> Values:
    backbone = [shape for name, shape in shapes.items() if name.startswith("backbone.")]
    return {
        "type": "checkpoint" if "state" in about else "encoder",
        "model": about["model"],
        "values": sum(map(math.prod, backbone)),  # parameters, and BatchNorm's statistics
        "clip": about["clip"],
        "head": about.get("head") or None,
        "origin": _origin(record_in(about), file),
    }


def _origin(record: Values | None, file: Location) -> Values | None:
    if record is None:
        return None
    seen = Provenance.read(record, file)
    return seen.about | {
        "labelled_videos": len(seen.labelled),
        "unlabelled_videos": len(seen.unlabelled),
        "all_videos_recorded": seen.is_whole,
    }


def _loaded(file: Location) -> Values:
    """The formats whose description has to be worked out from their tensors."""
    from csj_ray.models.weights import Weights  # torch is slow to import

    weights = Weights.read(file)
    shapes = {name: tensor.shape for name, tensor in weights.tensors.items()}
    return _weights(weights.description(), shapes, file)


def _onnx(file: Location) -> Values:
    if not find_spec("onnx"):
        raise UserError("Reading ONNX needs the onnx extra; install csj-ray as `.[onnx]`.")
    import onnx
    from google.protobuf.message import DecodeError  # type: ignore[import-untyped]

    try:
        entries = onnx.load_from_string(file.read_bytes()).metadata_props
        about = json.loads({entry.key: entry.value for entry in entries}[METADATA])
    except (DecodeError, KeyError) as error:
        raise UserError(f"{file} is damaged, or was not written by `csj export`.") from error
    return {
        "type": "ONNX encoder",
        "clip": about["preprocessing"],
        "head": {"kind": "classifier", "classes": about["classes"]} if "classes" in about else None,
        "origin": _origin(record_in(about), file),
    }


def _features(file: Location) -> Values:
    import pyarrow.parquet as pq

    from csj_ray.evaluation.embeddings import read_origin

    origin = read_origin(file)
    with file.open() as opened:
        rows = pq.read_metadata(opened).num_rows
    return {"type": "features", "rows": rows, "made_with": vars(origin)}
