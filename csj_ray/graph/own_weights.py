"""What `weights=` names, and what it means where the run writes to that same output."""

from dataclasses import dataclass, field

from csj_ray.config.network import ClipConfig, ModelConfig
from csj_ray.models import ENCODER_FILE
from csj_ray.models.published import is_published
from csj_ray.records import RUNS, Record, read_record, run_ids
from csj_ray.storage import Location

ENTRY = "own_weights"  # of run.json: the encoder that the run took from its own output


@dataclass(frozen=True)
class Found:
    name: str  # its file, or a published model as it was named
    model: ModelConfig
    clip: ClipConfig


@dataclass
class WeightsFinder:
    recipe: str
    output: Location
    cache_dir: Location
    own: Location | None = None  # what the output was found to stand for
    _found: dict[str, Found] = field(default_factory=dict)

    def __call__(self, source: str) -> Found:
        from csj_ray.models.weights import Weights  # torch is slow to import

        if source not in self._found:
            weights = Weights.read(file := self._file(source))
            if is_ours := not is_published(source):
                weights.backbone()  # a tensor that does not fit is an error before the launch
            self._found[source] = Found(
                str(file) if is_ours else source, weights.model, weights.clip
            )
        return self._found[source]

    def _file(self, source: str) -> Location:
        from csj_ray.evaluation.sources import find_file
        from csj_ray.models.published.conversion import encoder_file

        if is_published(source):
            return encoder_file(source, self.cache_dir)
        place = Location.of(source)
        if not (place.is_inside(self.output) and self.output.is_inside(place)):
            return find_file(place)
        self.own = self.own or self._in_output() or find_file(place)
        return self.own

    def _in_output(self) -> Location | None:
        """The latest encoder. But a recipe that has taken one from here takes it again, until a
        run that took none brings another: so a command never starts from its own result."""
        from csj_ray.evaluation.sources import find_file

        latest = None
        for run_id in reversed(run_ids(self.output) if (self.output / RUNS).exists() else []):
            record = read_record(self.output, run_id)
            taken = record.run.get(ENTRY)
            if taken and record.run["recipe"] == self.recipe:
                return self.output / str(taken)
            if _has_encoder(record):
                latest = latest or run_id
                if not taken:
                    break
        return find_file(self.output, run=latest) if latest else None


def _has_encoder(record: Record) -> bool:
    done = (entry for entry in record.results.values() if entry["status"] == "done")
    return any((record.output / entry["folder"] / ENCODER_FILE).exists() for entry in done)
