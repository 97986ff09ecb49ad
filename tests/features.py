"""A test outside a feature's own folder must also hold once that feature is deleted."""

import pytest

from csj_ray.features import declared


def needs_kind(name):
    return pytest.mark.skipif(name not in declared("KINDS"), reason=f"there is no `{name}` node")
