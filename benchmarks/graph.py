"""What orchestration costs: planning a large graph, and each one-worker node through Ray Tune."""

import json
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.command import csj
from benchmarks.timing import seconds_of

TINY = ["scale=toy", "model.width=4", "monitor.videos=0", "train.max_steps=1"]


def _seconds(*words: str) -> float:
    return seconds_of(partial(csj, "run", *words))


def _chain(folder: Path, length: int, runtime: str) -> float:
    """Each node waits for the one before, so that none hides another's overhead."""
    nodes = {
        f"n{i}": {"kind": "pretrain", "parents": [f"n{i - 1}"] if i else [], "set": {"seed": i}}
        for i in range(length)
    }
    (folder / "chain.yaml").write_text(json.dumps({"nodes": nodes}))
    output = f"output={folder}/{runtime}-{length}"
    return _seconds(
        str(folder / "chain.yaml"), *TINY, "compute.threads=1", output, f"runtime={runtime}"
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for words in (["ablations", "seed=range(19)"], ["pretrain", "seed=range(1000)"]):
            seconds = _seconds(*words, "scale=toy", f"output={folder}/none", "--dry-run")
            print(f"Planning {' '.join(words)}, over 1,000 nodes: {seconds:.1f} s")
        for runtime in ("debug", "local"):
            one, nine = _chain(folder, 1, runtime), _chain(folder, 9, runtime)
            print(f"{runtime}: {one:.1f} s for one node, {(nine - one) / 8:.2f} s for each more")


if __name__ == "__main__":
    main()
