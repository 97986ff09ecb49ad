"""The runs of an output, and their nodes, as `csj runs` lists them."""

from collections import Counter, defaultdict
from collections.abc import Collection

from csj_ray.config.validation import Values
from csj_ray.errors import UserError
from csj_ray.records import read_records, run_ids
from csj_ray.records.finding import declared_name, matching
from csj_ray.reporting.differences import Settings, settings_behind, telling_apart
from csj_ray.reporting.status import status_of
from csj_ray.storage import Location


def list_runs(
    output: Location, chosen: Collection[str] = (), nodes: Collection[str] = ()
) -> Values:
    """`chosen` are ids. Settings are compared with those of all runs, chosen or not."""
    ids, sizes = run_ids(output), _sizes(output)
    runs, damaged = [], []
    alike: dict[tuple[str, str], list[tuple[Values, Settings]]] = defaultdict(list)
    for number, record in enumerate(read_records(output, ids), 1):
        if isinstance(record, UserError):
            damaged.append(str(record))
            continue
        run, settings = {"number": number, **status_of(record)}, settings_behind(record)
        for name, node in run["nodes"].items():
            folder = record.run["nodes"][name]["folder"]
            node |= {"folder": folder, "bytes": sizes[folder], "differs": {}}
            if name in settings:
                alike[declared_name(name), node["kind"]].append((node, settings[name]))
        runs += [run] if not chosen or run["id"] in chosen else []
    for group in alike.values():
        for (node, _), differs in zip(group, telling_apart([s for _, s in group]), strict=True):
            node["differs"] = differs
    kept = set(matching({name for run in runs for name in run["nodes"]}, nodes, output))
    for run in runs:
        run["nodes"] = {name: node for name, node in run["nodes"].items() if name in kept}
    runs = [run for run in runs if run["nodes"] or not nodes]
    return {"runs": runs, "bytes": sizes.total(), "damaged": damaged}


def _sizes(output: Location) -> Counter[str]:
    """Of each node's folder, in one listing."""
    sizes = Counter[str]()
    for path, size, _ in (output / "nodes").walk() if (output / "nodes").exists() else ():
        sizes[f"nodes/{path.partition('/')[0]}"] += max(size, 0)
    return sizes
