"""A Parquet file with a feature for each video of a folder, written and searched in pieces."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass
from itertools import chain, islice

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from csj_ray.datasets import Problem, VideoTable
from csj_ray.errors import UserError
from csj_ray.evaluation.encoder import Encoder, Views
from csj_ray.evaluation.retrieval import nearest
from csj_ray.evaluation.threads import map_on_threads
from csj_ray.sampling.views import Unreadable
from csj_ray.storage import Location
from csj_ray.tables import read_stamp, rows_of, stamp

FORMAT_VERSION = 1
ROWS_AT_ONCE = 4096

Feature = NDArray[np.float32]  # (C,)


@dataclass(frozen=True)
class Origin:
    """What made a file's features."""

    encoder: str  # the weights' fingerprint
    encoder_file: str
    root: str  # the folder that the videos' names start from
    clips: int  # averaged for each video
    precision: str


def embed_videos(
    encoder: Encoder, videos: VideoTable, clips: int, skip: Callable[[Problem], None]
) -> Iterator[tuple[str, Feature]]:
    """Each video's name and mean feature. One that fails to decode goes to `skip`."""
    names = videos.names
    numbered = ((row, videos.videos([row])[0]) for row in range(len(videos)))
    for row, features in encoder.encode_videos(numbered, Views(clips), map_on_threads):
        if isinstance(features, Unreadable):
            skip(Problem(str(names[row]), features.reason))
        elif not features.isfinite().all():
            raise UserError("The encoder gives features that are not finite; check its weights.")
        else:
            yield str(names[row]), features.mean(0).numpy()


def write_embeddings(file: Location, rows: Iterable[tuple[str, Feature]], origin: Origin) -> int:
    """Returns the number of rows."""
    batches = _batches(iter(rows), stamp(FORMAT_VERSION, **asdict(origin)))
    if (first := next(batches, None)) is None:
        raise UserError(f"No video in {origin.root} decodes; check them with `csj scan`.")
    count = 0
    # Floats neither repeat nor compress, and trying would slow every search.
    plain = {"use_dictionary": False, "compression": {"video": "zstd"}}
    with file.create() as out, pq.ParquetWriter(out, first.schema, **plain) as writer:
        for batch in chain([first], batches):
            writer.write_batch(batch)
            count += len(batch)
    return count


def read_origin(file: Location) -> Origin:
    try:
        with file.open() as opened:
            return Origin(**read_stamp(pq.read_schema(opened), FORMAT_VERSION, file))
    except (pa.ArrowInvalid, FileNotFoundError, KeyError, TypeError) as error:
        raise UserError(f"{file} is not a file of features; write one with `csj embed`.") from error


def search(file: Location, query: Feature, count: int) -> list[tuple[str, float]]:
    """The names and cosines of the nearest videos, best first."""
    best: list[tuple[str, float]] = []
    with file.open() as opened:
        parquet = pq.ParquetFile(opened, pre_buffer=False)
        for batch in parquet.iter_batches(ROWS_AT_ONCE, columns=["video", "features"]):
            gallery = np.asarray(batch["features"].flatten()).reshape(len(batch), -1)
            (cosines,), (rows,) = nearest(query[None], gallery, count)
            best += zip(batch["video"].take(rows).to_pylist(), cosines.tolist(), strict=True)
            best = sorted(best, key=lambda pair: -pair[1])[:count]
    return best


def _batches(
    rows: Iterator[tuple[str, Feature]], about: dict[bytes, str]
) -> Iterator[pa.RecordBatch]:
    while some := list(islice(rows, ROWS_AT_ONCE)):
        names, features = zip(*some, strict=True)
        columns = {"video": pa.array(names), "features": rows_of(np.stack(features))}
        yield pa.record_batch(columns, metadata=about)
