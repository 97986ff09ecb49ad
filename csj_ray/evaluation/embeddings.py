"""The Parquet file of `csj embed`: a feature for each video, span or window. It needs no torch."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from csj_ray.errors import UserError
from csj_ray.evaluation.threads import map_on_threads
from csj_ray.storage import Location
from csj_ray.tables import read_stamp, rows_of, stamp

FORMAT_VERSION = 2  # 1 has no `start`, `end`, `every` or `folder_fps`
ROWS_AT_ONCE = 1024  # in a row group

Features = NDArray[np.float32]  # (N, C)

# Floats neither repeat nor compress. A row group's lie in one page, which a search reads as it is.
_LAYOUT = {
    "use_dictionary": ["video"],
    "compression": {"video": "zstd"},
    "write_statistics": False,
    "data_page_size": 1 << 30,
    "data_page_version": "1.0",
}
# A data page's header, in Thrift's compact form: two sizes, the count of values, and PLAIN.
_NUMBER = rb"[\x80-\xff]*[\0-\x7f]"
_PLAIN_PAGE = re.compile(rb"\x15\0\x15%b\x15%b\x2c\x15(%b)\x15\0" % (3 * (_NUMBER,)))


@dataclass(frozen=True)
class Origin:
    """What made a file's features."""

    encoder: str  # the weights' fingerprint
    encoder_file: str
    root: str  # the folder that the videos' names start from; empty if they are whole paths
    clips: int  # averaged for each row
    precision: str
    every: float | None = None  # seconds from one window to the next
    folder_fps: float | None = None  # the rate that was set for folders of frames


def as_table(name: str, times: NDArray[np.float64] | None, features: Features) -> pa.Table:
    """Rows of one video, with their (N, 2) `times` unless they are whole files."""
    spans = {} if times is None else {"start": times[:, 0], "end": times[:, 1]}
    names = pa.repeat(name, len(features))
    return pa.table({"video": names, **spans, "features": rows_of(features)})


def write_embeddings(file: Location, tables: Iterable[pa.Table], origin: Origin) -> int:
    """Returns the number of rows."""
    groups = _row_groups(tables)
    if (first := next(groups, None)) is None:
        raise UserError("None of the videos could be decoded; check them with `csj scan`.")
    count, schema = 0, first.schema.with_metadata(stamp(FORMAT_VERSION, **asdict(origin)))
    with file.create() as out, pq.ParquetWriter(out, schema, **_LAYOUT) as writer:
        for group in chain([first], groups):
            writer.write_table(group)
            count += len(group)
    return count


def read_origin(file: Location) -> Origin:
    try:
        with file.open() as opened:
            return Origin(**read_stamp(pq.read_schema(opened), FORMAT_VERSION, file, older=[1]))
    except (pa.ArrowInvalid, FileNotFoundError, KeyError, TypeError) as error:
        raise UserError(f"{file} is not a file of features; write one with `csj embed`.") from error


def read_places(file: Location) -> pa.Table:
    """Each row's `video`, and its `start` and `end` if the file has them."""
    with file.open() as opened:
        return pq.ParquetFile(opened).read(["video", "start", "end"]).combine_chunks()


def map_features[Result](
    function: Callable[[Features], Result], file: Location
) -> Iterator[Result]:
    """`function` of the features, a piece at a time and in order."""
    with pa.memory_map(file.path) if file.is_local else file.open() as opened:
        parquet = pq.ParquetFile(opened, pre_buffer=False)
        layout, read = parquet.metadata, partial(_plain_features, opened)
        paths = [layout.schema.column(place).path for place in range(layout.num_columns)]
        (column,) = (place for place, path in enumerate(paths) if path.startswith("features."))

        def quickly(group: int) -> Result | None:
            features = read(layout.row_group(group), column)
            return None if features is None else function(features)

        groups = range(layout.num_row_groups)
        # Threads may share a local file only.
        for group, result in enumerate((map_on_threads if file.is_local else map)(quickly, groups)):
            if result is not None:
                yield result
                continue
            for batch in parquet.iter_batches(ROWS_AT_ONCE, [group], ["features"]):
                values = np.asarray(batch["features"].flatten(), np.float32)
                yield function(values.reshape(len(batch), -1))


def _plain_features(opened: pa.NativeFile, group: pq.RowGroupMetaData, at: int) -> Features | None:
    """The floats that end a lone, plain page; None if another writer laid them out otherwise.

    Arrow decodes two levels for every float of a list, which takes ten times as long.
    """
    chunk = group.column(at)
    is_plain = chunk.compression == "UNCOMPRESSED" and not chunk.has_dictionary_page
    if not is_plain or chunk.physical_type != "FLOAT" or not group.num_rows:
        return None
    if not (header := _PLAIN_PAGE.match(opened.read_at(32, chunk.data_page_offset))):
        return None
    in_page = sum((byte & 127) << 7 * place for place, byte in enumerate(header[1])) >> 1
    size, end = 4 * in_page, chunk.data_page_offset + chunk.total_compressed_size
    if in_page != chunk.num_values or in_page % group.num_rows:
        return None
    # A stream reads a mapped file in place, where `read_at` would copy it.
    data = opened.get_stream(end - size, size).read_buffer(size)
    return np.frombuffer(data, "<f4").reshape(group.num_rows, -1)


def _row_groups(tables: Iterable[pa.Table]) -> Iterator[pa.Table]:
    waiting, count = [], 0
    for table in tables:
        waiting.append(table)
        count += len(table)
        while count >= ROWS_AT_ONCE:
            joined = pa.concat_tables(waiting)
            yield joined[:ROWS_AT_ONCE].combine_chunks()
            waiting, count = [joined[ROWS_AT_ONCE:]], count - ROWS_AT_ONCE
    if count:
        yield pa.concat_tables(waiting).combine_chunks()
