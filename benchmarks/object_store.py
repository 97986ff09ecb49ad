"""A run whose frame cache and output are on a slow, failing S3, beside the same run on a disk.

The store is moto, behind a proxy that adds 30 ms, answers a fifth of the requests with 503, and is
down for a minute in the first epoch. The network is tiny, so that the feed sets the pace.
"""

import logging
import os
import threading
from pathlib import Path
from statistics import harmonic_mean
from tempfile import TemporaryDirectory

from benchmarks.command import csj
from benchmarks.timing import Row, compare_rates
from csj_ray.storage import Location
from tests.flaky_proxy import FlakyProxy
from tests.running import assert_same_bits, results, trained_weights, wait_for
from tests.s3 import s3_server

EPOCHS, STEPS, BATCH = 16, 28, 32  # an epoch of ucf101-9 is 28 such steps
WORDS = ["small", "only=pretrain", "runtime=local", "retries=0", "monitor.videos=0"]
WORDS += ["model.width=2", "clip.size=16", "csj.tasks=[cspc]", "compute.threads=1"]
WORDS += [f"train.{name}={BATCH}" for name in ("batch", "micro_batch")]
WORDS += [f"train.max_steps={EPOCHS * STEPS}", f"log_every={STEPS}"]


def measure(data: Path) -> dict[str, Row]:
    """Clips a second from the second epoch on. It fails unless the weights are the same."""
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    words = [*WORDS, f"data.root={data}/ucf101-9", f"checkpoint.every_steps={STEPS}"]
    with TemporaryDirectory() as folder, s3_server() as new_bucket:
        disk, bucket = Location.of(folder), new_bucket()
        os.environ["CSJ_LOCAL_COPY"] = folder
        csj("run", *words, f"output={disk / 'output'}", f"cache_dir={disk / 'cache'}")
        for name, *_ in (disk / "cache").walk():
            (bucket / "cache" / name).write_bytes((disk / "cache" / name).read_bytes())

        with FlakyProxy(bucket, delay=0.03, failing=0.2) as proxy:

            def outage() -> None:
                wait_for(lambda: len(proxy.served(".shard")) > 3)
                proxy.go_down(60)

            threading.Thread(target=outage, daemon=True).start()
            store = proxy.bucket
            csj("run", *words, f"output={store / 'output'}", f"cache_dir={store / 'cache'}")
        assert_same_bits(trained_weights(bucket / "output"), trained_weights(disk / "output"))
        epoch_ended = proxy.served(f"step-{STEPS:08}.safetensors")[0][0]
        asked = [at for at, _, path, _ in proxy.requests if path.endswith(".shard")]
        first = sum(at < epoch_ended for at in asked)
        print(
            f"Requests a clip, failed ones included: {first / (STEPS * BATCH):.3f} in the first "
            f"epoch, {(len(asked) - first) / (STEPS * BATCH):.3f} in all later ones together."
        )
        return {"object_store": compare_rates(_rate(bucket / "output"), _rate(disk / "output"))}


def _rate(output: Location) -> float:
    rows = (output / results(output)["pretrain"]["folder"] / "history.json").read_json()["rows"]
    return harmonic_mean([row["clips_per_second"] for row in rows if row["step"] > STEPS])
