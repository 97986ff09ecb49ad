"""What one machine of a cluster finds when it looks at itself."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass

from csj_ray.nodes.failures import one_line
from csj_ray.nodes.versions import package_versions
from csj_ray.storage import Location


@dataclass(frozen=True)
class Findings:
    fault: str | None  # the end of a sentence that starts with the machine's name
    versions: dict[str, str]
    cpu_bf16: bool
    gpu_bf16: bool


def inspect(readable: Sequence[Location], markers: dict[str, Location], gpus: int) -> Findings:
    """`markers` are folders in which the driver has left a file. `gpus` is 0 if none is wanted."""
    from csj_ray.training.device import cpu_has_bf16, gpu_has_bf16

    fault = _storage_fault(readable, markers) or (_gpu_fault(gpus) if gpus else None)
    has_bf16 = bool(gpus) and not fault and gpu_has_bf16()
    return Findings(fault, package_versions(), cpu_has_bf16(), has_bf16)


def _gpu_fault(declared: int) -> str | None:
    import torch

    remedy = "or set compute.device=cpu."
    if not torch.backends.cuda.is_built():
        return (
            f"has {declared} GPUs, but its torch {torch.__version__} is built without CUDA; "
            f"install a CUDA build, {remedy}"
        )
    try:
        torch.ones(2, device="cuda").sum().item()
    except RuntimeError as error:
        if not any(sign in str(error) for sign in ("out of memory", "busy or unavailable")):
            return (
                f"cannot use its GPUs with torch {torch.__version__} ({one_line(error)}); install "
                f"a driver and a CUDA build that suit them, {remedy}"
            )  # those two say only that another job has this GPU now
    return None


def _storage_fault(readable: Sequence[Location], markers: dict[str, Location]) -> str | None:
    for place in readable:
        try:
            while place.is_dir() and (inside := [c for c in place.children() if c.name[0] != "."]):
                place = inside[0]
            if not place.is_dir():
                with place.open() as file:
                    file.read(1)
        except OSError as error:
            if place.is_local:
                return f"cannot read {place}; mount it on every machine, or use a URI."
            return f"cannot read {place} ({one_line(error)}); check that machine's credentials."
    for setting, marker in markers.items():
        try:
            if not (marker / "driver").exists():
                return (
                    f"does not share {setting}={marker.parent} with the driver; "
                    "use shared storage or a URI."
                )
            (marker / uuid.uuid4().hex).write_bytes(b"")
        except OSError as error:
            return f"cannot write to {setting}={marker.parent}: {error}"
    return None
