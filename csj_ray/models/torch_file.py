"""Reads the `state_dict` of a file that `torch.save` wrote, and runs none of the file's code.

Before version 1.6, torch wrote five pickles and then each storage's bytes. It now loads such a file
only as trusted code, so that format is read here.
"""

import io
import pickle
import struct
from collections import OrderedDict
from typing import Any

import torch
from torch import Tensor

_ZIP_MAGIC, _OLD_MAGIC = b"PK\x03\x04", 0x1950A86A20F9469CFC6C
_NUMPY_SCALARS = ("numpy.core.multiarray.scalar", "numpy._core.multiarray.scalar", "numpy.dtype")


class _Inert:
    """Stands in for what a pickle would call, and only keeps the arguments."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, _: object) -> None: ...


class _Tensor(_Inert):
    """Its arguments begin with the storage's key, the offset, the shape and the strides."""


class _Parameter(_Inert):
    """Its first argument is a `_Tensor`."""


_ALLOWED: dict[str, Any] = {
    "collections.OrderedDict": OrderedDict,
    "torch._utils._rebuild_tensor_v2": _Tensor,
    "torch._utils._rebuild_parameter": _Parameter,
    "torch.DoubleStorage": torch.float64,
    "torch.FloatStorage": torch.float32,
    "torch.HalfStorage": torch.float16,
    "torch.BFloat16Storage": torch.bfloat16,
    "torch.LongStorage": torch.int64,
    "torch.IntStorage": torch.int32,
    "torch.ByteStorage": torch.uint8,
    "torch.BoolStorage": torch.bool,
    **dict.fromkeys([*_NUMPY_SCALARS, "_codecs.encode"], _Inert),  # such as a file's `best_acc`
}


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: io.BytesIO, dtypes: dict[str, torch.dtype]) -> None:
        super().__init__(file, encoding="latin1")  # of Python 2's strings
        self.dtypes = dtypes

    def find_class(self, module: str, name: str) -> Any:
        if (dotted := f"{module}.{name}") not in _ALLOWED:
            raise pickle.UnpicklingError(f"{dotted} is not allowed")
        return _ALLOWED[dotted]

    def persistent_load(self, storage: Any) -> Any:
        _, dtype, key, _, _, view = storage
        if view is not None:
            raise pickle.UnpicklingError("a storage is a view of another")
        self.dtypes[key] = dtype
        return key


def read_state_dict(data: bytes) -> dict[str, Tensor]:
    """Raises errors of many kinds on any other file."""
    if not data.startswith(_ZIP_MAGIC):
        return _read_old_format(io.BytesIO(data))
    with torch.serialization.safe_globals([(_Inert, name) for name in _NUMPY_SCALARS]):
        state = torch.load(io.BytesIO(data), "cpu", weights_only=True)["state_dict"]
    return {name: tensor.detach() for name, tensor in state.items()}


def _read_old_format(file: io.BytesIO) -> dict[str, Tensor]:
    dtypes: dict[str, torch.dtype] = {}
    if _Unpickler(file, dtypes).load() != _OLD_MAGIC:
        raise pickle.UnpicklingError("torch did not write it")
    _, _, saved, keys = (_Unpickler(file, dtypes).load() for _ in range(4))
    storages = {key: _read_storage(file, dtypes[key]) for key in keys}

    def tensor(held: _Inert) -> Tensor:
        held = held.arguments[0] if isinstance(held, _Parameter) else held
        key, offset, shape, strides, *_ = held.arguments
        return storages[key].as_strided(shape, strides, offset)  # which checks the bounds

    return {name: tensor(held) for name, held in saved["state_dict"].items()}


def _read_storage(file: io.BytesIO, dtype: torch.dtype) -> Tensor:
    size = struct.unpack("<Q", file.read(8))[0] * dtype.itemsize
    data = bytearray(file.read(size))
    if len(data) < size:
        raise EOFError("the file is cut short")
    return torch.frombuffer(data, dtype=dtype) if size else torch.empty(0, dtype=dtype)
