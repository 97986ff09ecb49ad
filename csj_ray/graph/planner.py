"""Gives a node its key and its job, once the data and the hardware are known."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from functools import cache, cached_property, reduce
from pkgutil import resolve_name
from typing import Any

import numpy as np

from csj_ray.config.data import DataConfig
from csj_ray.config.schema import Config
from csj_ray.datasets import Dataset, Problem, VideoTable
from csj_ray.errors import UserError
from csj_ray.graph.flipping import with_flipping_settled
from csj_ray.graph.footing import after_training, footing, scored_videos
from csj_ray.graph.keys import digest, key_of
from csj_ray.graph.node import Node
from csj_ray.graph.staleness import has_lost_files, is_lossy, is_outdated
from csj_ray.graph.uses import Uses
from csj_ray.models import ENCODER_FILE
from csj_ray.models.provenance import Provenance, record_in
from csj_ray.models.published import is_published
from csj_ray.nodes.job import Job, Needs
from csj_ray.nodes.kind import Kind, Videos
from csj_ray.nodes.resources import Hardware, device_and_precision, needs_of
from csj_ray.nodes.store import Store, read_result
from csj_ray.parallel import Mapper
from csj_ray.plugins import source_hash
from csj_ray.reporting.caveats import HARMLESS
from csj_ray.storage import Location, Pinned


class NoData(UserError):
    """A node's dataset is not there to look at."""


@dataclass(frozen=True)
class Planned:
    key: str
    job: Job
    kind: Kind
    videos: Sequence[Videos]
    steps: int | None  # of training
    start: Provenance  # of its starting weights
    footing: dict[str, int]  # counts that stand beside its score
    replaces_lossy: bool  # whether an attempt that lost some of its videos has the usual key

    @cached_property
    def provenance(self) -> Provenance:
        """Of the weights that it gives."""
        about = {
            "node": self.job.name.partition("[")[0],  # a swept value may be anything
            "method": self.job.kind,
            "key": self.key,
            "steps": self.steps,
            "started_from": self.start.about or None,
        }
        return replace(after_training(self.start, self.kind, self.videos), about=about)

    @property
    def scored_fingerprint(self) -> str | None:
        scored = [] if self.kind.scored is None else self.videos[self.kind.scored :]
        return scored[0].fingerprint[:20] if scored else None

    @cached_property
    def left_out(self) -> list[Problem]:
        """Each once, though videos carved from one split all know of that split's."""
        return list(
            {each.path: each for videos in self.videos for each in videos.left_out}.values()
        )


@dataclass
class Planner:
    nodes: list[Node]
    store: Store
    cache_dir: Location
    hardware: Hardware
    mapper: Mapper = map  # for scanning
    datasets: dict[str, Any] = field(default_factory=dict)
    without_labels: list[Node] = field(default_factory=list)  # left out for want of them

    def __post_init__(self) -> None:
        self._uses = Uses.of(self.nodes)
        self._source_hash, self._pinned = cache(source_hash), cache(_pinned)
        self._rivals = Counter[str]()
        for node in self.nodes:
            self._rivals[node.kind_name] += node.search.concurrent if node.search else 1

    def needs(self, node: Node, config: Config) -> Needs:
        return needs_of(node.kind, config, self.hardware, self._rivals[node.kind_name])

    def check_needs(self, nodes: Iterable[Node]) -> None:
        """Refuses what cannot fit the hardware."""
        for node in nodes:
            with _naming(node):
                self.needs(node, node.config)

    def plan(
        self, node: Node, config: Config, known: dict[Node, Planned], stops: Sequence[float] = ()
    ) -> Planned:
        """`known` holds the node's parents. A trial that `stops` early has a folder of its own."""
        kind, data = node.kind, self._open(node, config)
        config = with_flipping_settled(config, data)
        videos: Sequence[Videos] = [] if data is None else resolve_name(kind.videos)(data, config)
        weights, weights_key, start = self._starting_weights(node, config, known)
        others = {
            setting: self._pinned(self._other_file(name), self.cache_dir)
            for setting, name in kind.other_weights(config).items()
        }
        rivals = (known[parent].provenance for parent in node.candidates.values())
        start = reduce(Provenance.joined, [*(seen for _, seen in others.values()), *rivals], start)
        cached, plugins = node.is_cached(config), _plugins(node, config, data)
        steps, epoch = None, len(videos[0]) if videos else 0
        if kind.trains_on:
            epoch = len(resolve_name(kind.trains_on)(videos[0], config))
        if schedule := kind.schedule(config):
            steps = schedule.steps(epoch) if videos else schedule.max_steps
        inputs: dict[str, Any] = {
            "data": [[each.fingerprint for each in videos], list(getattr(data, "classes", []))],
            "precision": kind.device and device_and_precision(config, self.hardware)[1],
            "weights": weights_key,
            "stops": stops,
            "tables": kind.ends_run and _shown(node, known),
        }
        if schedule and schedule.floor > schedule.steps_in_epochs(epoch):
            inputs["floor"] = schedule.floor
        if others:
            inputs["others"] = {setting: file.sha256 for setting, (file, _) in others.items()}
        if source := self._source_hash(plugins):
            inputs["source"] = source
        key = usual = key_of(node, config, lambda ancestor: known[ancestor].key, **inputs)
        while is_lossy(node, self.store.folder(node.kind_name, key), videos):
            key = digest(key)
        job = Job(
            node.name,
            node.kind_name,
            config,
            self.store.folder(node.kind_name, key),
            self.store.tensorboard(node.name, key),
            self.cache_dir,
            data,
            weights,
            cached,
            inputs={name: known[each].job.folder for name, each in node.inputs.items()},
            cache_is_whole=cached and _caches_hold(node, videos, known),
            plugins=plugins,
            source=source,
            other_weights={setting: file for setting, (file, _) in others.items()},
            candidates={name: known[each].job.folder for name, each in node.candidates.items()},
            undecided=node.undecided,
        )
        if kind.check_data:
            ancestors = node.inputs | ({"weights": node.weights_from} if node.weights_from else {})
            resolve_name(kind.check_data)(job, {k: known[n].job for k, n in ancestors.items()})
        counts, giver = {}, node.network_from
        if (scored := scored_videos(kind, videos)) is not None:
            whose = f"of '{giver.name}'" if giver else weights
            counts = footing(start, data, scored, f"The weights {whose}")
        return Planned(key, job, kind, videos, steps, start, counts, key != usual)

    def plan_ahead(self, lenient: bool = False) -> dict[Node, Planned]:
        """Every node that does not wait on a search. With `lenient`, those whose data is there."""
        self._drop_unscorable(lenient)
        tried: dict[Node, Planned] = {}  # the others too, so that their faults show now
        for node in self.nodes:
            with suppress(*[NoData] * lenient), _naming(node):
                config = _first_config(node)
                if all(parent in tried for parent in node.parents):
                    tried[node] = self.plan(node, config, tried)
                elif (data := self._open(node, config)) is not None:
                    resolve_name(node.kind.videos)(data, config)
        known: dict[Node, Planned] = {}
        for node, planned in tried.items():
            if not (node.search or node.searches) and all(p in known for p in node.parents):
                known[node] = planned
        return known

    def _drop_unscorable(self, lenient: bool) -> None:
        """Takes out the nodes that say they need labels, where there are none."""
        for node in self.nodes:
            if not node.kind.ends_run and any(p in self.without_labels for p in node.parents):
                self.without_labels.append(node)
            elif node.variant.run.nodes[node.stands_for[0]["node"]].needs_labels:
                with suppress(*[NoData] * lenient), _naming(node):
                    if not getattr(self._open(node, node.config), "classes", True):
                        self.without_labels.append(node)
        if dropped := set(self.without_labels):
            self.nodes[:] = [node for node in self.nodes if node not in dropped]
            for node in self.nodes:
                node.parents = [parent for parent in node.parents if parent not in dropped]

    def stale(self, known: dict[Node, Planned]) -> set[Node]:
        """Nodes with a stored result that is outdated, or that their children cannot rely on."""
        outdated = {node for node, planned in known.items() if is_outdated(planned)}
        needed: set[Node] = set()
        for node in reversed(self.nodes):
            is_done = node in known and read_result(known[node].job.folder) is not None
            if not node.kind.summarises and (node in needed or node in outdated or not is_done):
                needed.update(node.parents)
        return outdated | {n for n in needed & known.keys() if has_lost_files(n, known[n].job)}

    def accounts(self) -> list[dict[str, Any]]:
        """Of the datasets that have been opened, each once."""
        found = (getattr(data, "account", None) for data in self.datasets.values())
        return list({digest(account): account for account in found if account}.values())

    def _starting_weights(
        self, node: Node, config: Config, known: dict[Node, Planned]
    ) -> tuple[Location | None, str | None, Provenance]:
        """Their file, their part of the key, and what they have seen."""
        if node.weights_from:
            giver = known[node.weights_from]
            return giver.job.folder / ENCODER_FILE, giver.key, giver.provenance
        if name := node.weights_file(config):
            file, provenance = self._pinned(name, self.cache_dir)
            return file, file.sha256, provenance
        network = node.network_from
        return None, None, known[network].provenance if network else Provenance()

    def _other_file(self, name: str) -> str:
        """Weights that a run's output stands for must not change as this run writes to it."""
        from csj_ray.evaluation.sources import find_file  # torch is slow to import

        if is_published(name):
            return name
        place, output = Location.of(name), self.store.output
        if place.is_inside(output) and output.is_inside(place):
            raise UserError(f"{name} is this run's own output; name the file or a node's folder.")
        return str(find_file(place))

    def _open(self, node: Node, config: Config) -> Any:
        data = node.kind.data(config)
        if data is None:
            return None
        settled = self._uses.settled(data, config)
        name = digest([node.kind.open_data, asdict(settled)])
        if name not in self.datasets:
            self._check_root(node, data)
            self.datasets[name] = resolve_name(node.kind.open_data)(
                settled, self.cache_dir, self.mapper
            )
        return self.datasets[name]

    def _check_root(self, node: Node, data: DataConfig) -> None:
        if data.root and self.store.output.is_inside(Location.of(data.root)):
            raise UserError(
                f"output={self.store.output} lies inside the dataset {data.root}; put it elsewhere."
            )
        if data.root and not Location.of(data.root).exists():
            raise NoData(f"There is no folder {data.root}; check the dataset's root.")
        if not data.root and data.dataset != "toy":
            named = (
                f"datasets.{name}"
                for name, known in node.variant.run.datasets.items()
                if known == data
            )
            is_redirected = any(key.endswith("data.root") for key in node.changes)
            setting = next(named, "data") if is_redirected else "data"
            raise NoData(
                f"The node '{node.name}' has no videos; set {setting}.root to their folder."
            )


@contextmanager
def _naming(node: Node) -> Iterator[None]:
    try:
        yield
    except NoData:
        raise
    except UserError as error:
        raise UserError(f"The node '{node.name}' cannot run: {error}") from error


def _first_config(node: Node) -> Config:
    """As if each search's first trial were to win."""
    found = node.inherited(search.first_draw for search in node.searches)
    if node.search:
        found |= node.first_draw | {"evaluate_on": "validation"}
    return node.settings(found) if found else node.config


def _pinned(name: str, cache_dir: Location) -> tuple[Pinned, Provenance]:
    from csj_ray.models.published.conversion import encoder_file  # torch is slow to import
    from csj_ray.models.tensor_file import read_description

    # The driver downloads a published model, and every machine reads it from the shared cache.
    file = encoder_file(name, cache_dir) if is_published(name) else Location.of(name)
    data = file.read_bytes()
    sha256 = hashlib.sha256(data).hexdigest()
    start = Provenance.read(record_in(read_description(data)), file)
    return file.pinned(sha256), replace(start, about={**start.about, "sha256": sha256})


def _plugins(node: Node, config: Config, data: Any) -> tuple[str, ...]:
    """A layout of videos needs no place here: the videos that it gives are in the key."""
    kind, settings = node.kind, node.kind.data(config)
    names = [node.kind_name, kind.run, kind.open_data, kind.videos]
    names += kind.plugins(config)
    if "model" in kind.settings(config):
        names += config.model.plugins
    names += [settings.dataset] if settings and not isinstance(data, Dataset) else []
    return tuple(name for name in names if ":" in name)


def _caches_hold(node: Node, videos: Sequence[Videos], known: dict[Node, Planned]) -> bool:
    held = [table for each in node.caches if each in known for table in known[each].videos]
    tables = [table for table in (*held, *videos) if isinstance(table, VideoTable)]
    if not held or len(tables) < len(held) + len(videos):
        return False
    hashes = np.concatenate([table.digest_starts for table in tables[: len(held)]])
    return all(t in held or np.isin(t.digest_starts, hashes).all() for t in tables[len(held) :])


def _shown(report: Node, known: dict[Node, Planned]) -> list[Any]:
    """What a report shows besides its parents' results."""
    run, typed = report.variant.run, report.variant.typed
    return [
        {name: asdict(table) for name, table in run.tables.items()},
        run.scale,
        {key: value for key, value in typed.items() if not HARMLESS.fullmatch(key)},
        [(parent.stands_for, len(known[parent].left_out)) for parent in report.parents],
    ]
