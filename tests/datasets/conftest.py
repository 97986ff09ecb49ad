import pytest

from tests.sites import Site


@pytest.fixture
def s3_site(s3):
    return Site(s3())
