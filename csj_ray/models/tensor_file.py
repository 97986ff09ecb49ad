"""Checkpoints and encoders on disk: safetensors, with a description and a checksum."""

import json
import zlib
from collections.abc import Mapping
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor, nn

from csj_ray.errors import UserError
from csj_ray.models.header import METADATA, parse_header
from csj_ray.storage import Location, check_format

FORMAT_VERSION = 1


class DamagedFile(UserError):
    """The file was read, and is not what was written."""


def write_tensors(file: Location, tensors: Mapping[str, Tensor], about: Mapping[str, Any]) -> None:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    about = {"format_version": FORMAT_VERSION, **about}
    text = json.dumps({**about, "checksum": _checksum(plain, about)})
    file.write_bytes(safetensors.torch.save(plain, {METADATA: text}))


def read_tensors(file: Location) -> tuple[dict[str, Tensor], dict[str, Any]]:
    data = file.read_bytes()
    try:
        tensors = safetensors.torch.load(data)
        about = parse_header(data).about
        version, checksum = about["format_version"], about.pop("checksum")
    except (SafetensorError, ValueError, KeyError) as error:
        raise DamagedFile(f"{file} is damaged, or was not written by csj-ray ({error}).") from error
    check_format(version, FORMAT_VERSION, file)
    if checksum != _checksum(tensors, about):
        raise DamagedFile(f"{file} is damaged: its checksum does not match.")
    return tensors, about


def load_strictly(
    module: nn.Module, tensors: Mapping[str, Tensor], source: str, prefix: str = ""
) -> None:
    wanted = module.state_dict(prefix=prefix)
    faults = [f"'{name}' is missing" for name in wanted if name not in tensors]
    for name, tensor in tensors.items():
        if name not in wanted:
            faults.append(f"'{name}' is not part of the network")
        elif tensor.shape != wanted[name].shape:
            faults.append(f"'{name}' is {list(tensor.shape)}, not {list(wanted[name].shape)}")
    if faults:
        more = f", and {len(faults) - 3} more" if len(faults) > 3 else ""
        raise UserError(f"Cannot load {source}: {', '.join(faults[:3])}{more}.")
    module.load_state_dict({name.removeprefix(prefix): value for name, value in tensors.items()})


def read_description(data: bytes) -> dict[str, Any]:
    """From the start of a file, unchecked. Empty if the file is not one of ours."""
    try:
        return parse_header(data).about
    except ValueError, KeyError, TypeError:
        return {}


def raw_bytes(tensor: Tensor) -> memoryview:
    return tensor.reshape(-1).view(torch.uint8).numpy().data


def _checksum(tensors: Mapping[str, Tensor], about: Mapping[str, Any]) -> int:
    checksum = zlib.crc32(json.dumps(about).encode())
    for name in sorted(tensors):
        checksum = zlib.crc32(name.encode(), checksum)
        checksum = zlib.crc32(raw_bytes(tensors[name]), checksum)
    return checksum
