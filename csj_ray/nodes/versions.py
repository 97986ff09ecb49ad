"""The versions of what a result was computed with."""

import platform
from functools import cache
from importlib.metadata import PackageNotFoundError, version

PACKAGES = ("csj-ray", "torch", "ray", "av", "numpy", "pyarrow", "hydra-core")


@cache
def package_versions() -> dict[str, str]:
    return {"python": platform.python_version()} | {name: version_of(name) for name in PACKAGES}


def version_of(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:  # csj-ray itself, when a job brings it as a working directory
        return "not installed"
