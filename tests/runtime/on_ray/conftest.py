import sys

import pytest

collect_ignore_glob = [] if sys.platform == "linux" else ["*"]  # they read /proc


@pytest.fixture(scope="module")
def private_home(tmp_path_factory):
    """A Ray head that finds this file does not ask cloud metadata addresses where it is."""
    home = tmp_path_factory.mktemp("home")
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(home))
        yield home
