"""Runs ours and a baseline in turn, and prints their medians and the ratio; higher is better."""

import argparse
import json
import os
import sys
from pathlib import Path
from pkgutil import resolve_name

from benchmarks import peers

# Each one's function, whether it needs real videos, and whether it needs the peers.
BENCHMARKS = {
    "step": ("step:measure", False, False),
    "samples": ("samples:measure", True, True),
    "feed": ("feed:measure", True, False),
    "end_to_end": ("training:end_to_end", True, True),
    "ray_overhead": ("training:ray_overhead", True, False),
    "object_store": ("object_store:measure", True, False),
    "step_r34": ("step:measure_r34", False, False),
    "decoding": ("decoding:measure", True, True),
    "embedding": ("embedding:measure", True, True),
    "embedding_windows": ("embedding:measure_windows", True, True),
    "embedding_published": ("embedding:measure_published", True, True),
    "evaluation": ("evaluation:measure", True, False),
    "ssfa": ("ssfa:measure", False, False),
    "recordings": ("recordings:measure", False, False),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(BENCHMARKS)}")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the rows here too")
    args, data, rows = parser.parse_args(), os.environ.get("CSJ_REAL_DATA"), {}
    if unknown := set(args.names) - BENCHMARKS.keys():
        parser.error(f"there is no benchmark '{min(unknown)}'")
    for name in args.names or BENCHMARKS:
        function, needs_data, needs_peers = BENCHMARKS[name]
        if needs_data and not data:
            print(f"{name}: skipped, since CSJ_REAL_DATA is not set", file=sys.stderr)
        elif needs_peers and not peers.PYTHON.exists():
            print(f"{name}: skipped; `make bench-install` sets up its peers", file=sys.stderr)
        else:
            measure = resolve_name(f"benchmarks.{function}")
            for title, row in (measure(Path(data).resolve()) if needs_data else measure()).items():
                rows[title] = row
                costs = f"ours {row['ours']:<9.4g} baseline {row['baseline']:<9.4g}"
                print(f"{title:36} {costs} {row['ratio']:.2f}x", flush=True)
            if args.json:
                args.json.write_text(json.dumps(rows, indent=1))


if __name__ == "__main__":
    main()
