"""Parquet files that carry their format version."""

import json
from collections.abc import Container, Mapping
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from csj_ray.errors import UserError
from csj_ray.storage import Location, check_format

_ENTRY = b"csj_ray"  # of the schema's metadata


def stamp(version: int, **about: Any) -> dict[bytes, str]:
    """The metadata for a file's schema."""
    return {_ENTRY: json.dumps({"format_version": version, **about})}


def read_stamp(
    schema: pa.Schema, version: int, file: Location, older: Container[int] = ()
) -> dict[str, Any]:
    """What `stamp` was told besides the version. A KeyError means that the file has no stamp."""
    about: dict[str, Any] = json.loads((schema.metadata or {})[_ENTRY])
    if (found := about.pop("format_version")) not in older:
        check_format(found, version, file)
    return about


def write_table(file: Location, columns: Mapping[str, Any], version: int, **about: Any) -> None:
    with file.create() as out:
        pq.write_table(pa.table(dict(columns), metadata=stamp(version, **about)), out)


def read_table(file: Location, version: int) -> tuple[pa.Table, dict[str, Any]]:
    try:
        with file.open() as opened:
            table = pq.ParquetFile(opened).read()
        return table, read_stamp(table.schema, version, file)
    except (pa.ArrowInvalid, KeyError) as error:
        raise UserError(f"{file} is not a Parquet file that csj-ray wrote.") from error


def rows_of(matrix: Any) -> pa.Array:
    """An (N, C) NumPy array as a column of N lists."""
    return pa.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1])
