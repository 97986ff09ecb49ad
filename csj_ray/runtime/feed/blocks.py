"""Any result as a Ray Data block, whose large arrays are read from the object store in place."""

import pickle
from typing import Any

import pyarrow as pa

SMALL_BYTES = 1 << 16  # a smaller array is quicker to copy than to give a column


def to_block(ticket: int, result: Any) -> pa.Table:
    """One row, which Ray Data cannot split: the pickle, and a column for each large array."""
    large: list[pickle.PickleBuffer] = []

    def stays_inside(buffer: pickle.PickleBuffer) -> bool:
        if is_large := buffer.raw().nbytes >= SMALL_BYTES:
            large.append(buffer)
        return not is_large

    rest = pickle.dumps(result, 5, buffer_callback=stays_inside)
    cells = [_cell(pa.py_buffer(data)) for data in (rest, *(each.raw() for each in large))]
    return pa.table({"ticket": [ticket], **{str(i): cell for i, cell in enumerate(cells)}})


def ticket_of(block: pa.Table) -> int:
    return int(block["ticket"][0].as_py())


def from_block(block: pa.Table) -> Any:
    """The result. Its large arrays are read-only views of the block."""
    rest, *large = (column.chunk(0).buffers()[2] for column in block.columns[1:])
    return pickle.loads(rest, buffers=large)


def _cell(data: pa.Buffer) -> pa.Array:
    offsets = pa.array([0, data.size], pa.int64()).buffers()[1]
    return pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, data])
