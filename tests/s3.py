"""A real S3 server on 127.0.0.1. A test module gets it with `from tests.s3 import s3`."""

import os
import uuid
from contextlib import contextmanager

import pytest
from moto.server import ThreadedMotoServer
from pyarrow import fs

from csj_ray.storage import Location

# Given in the environment, so that worker processes started afterwards have them too.
ENVIRONMENT = {
    "AWS_ACCESS_KEY_ID": "testing",
    "AWS_SECRET_ACCESS_KEY": "testing",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
}


@pytest.fixture(scope="session")
def s3():
    with s3_server() as new_bucket:
        yield new_bucket


@contextmanager
def s3_server():
    """A function that makes an empty bucket, and returns its Location; `str` of that is a URI."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in ENVIRONMENT.items():
            patch.setenv(name, value)
        server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
        server.start()
        port = server.get_host_and_port()[1]
        query = f"region=us-east-1&scheme=http&endpoint_override=127.0.0.1:{port}"

        def new_bucket():
            uri = f"s3://{uuid.uuid4().hex}/?{query}"
            filesystem, name = fs.FileSystem.from_uri(f"{uri}&allow_bucket_creation=true")
            filesystem.create_dir(name)
            return Location.of(uri)

        yield new_bucket
        server.stop()
