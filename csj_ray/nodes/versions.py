"""The versions of what a result was computed with."""

import platform
from functools import cache
from importlib.metadata import PackageNotFoundError, version

PACKAGES = ("csj-ray", "torch", "ray", "av", "numpy", "pyarrow", "hydra-core")


@cache
def package_versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for name in PACKAGES:
        try:
            versions[name] = version(name)
        except PackageNotFoundError:  # csj-ray itself, when a job brings it as a working directory
            versions[name] = "not installed"
    return versions
