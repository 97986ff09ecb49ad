"""The `pretrain` kind of node."""

from csj_ray.config.schema import Config
from csj_ray.methods.base import find_method
from csj_ray.nodes.kind import ENCODING, UNLABELLED, Kind, Values


def _with_method(values: Values, config: Config) -> Values:
    method = find_method(config.method)
    own = method.key_settings(config)
    name = config.method if method.version == 1 else f"{config.method} {method.version}"
    # On validation videos the monitor is more than a log: settings are chosen by it.
    monitor = config.evaluate_on == "validation" and config.monitor.videos
    return values | {name: own, "monitor": monitor}


def _plugins(config: Config) -> list[str]:
    return [*[config.method] * ("+" not in config.method), *find_method(config.method).named]


KINDS = {
    "pretrain": Kind(
        version=1,
        run="csj_ray.methods.pretrain:run",
        section="train",
        shared=(*ENCODING, "train", "keep_validation_unseen"),
        in_effect=_with_method,
        check=lambda config: find_method(config.method).check(config),
        plugins=_plugins,
        other_weights=lambda config: find_method(config.method).other_weights(config),
        videos=UNLABELLED,
        scored=None,
        gives_weights=True,
        cost=7.0,
        timed_by="csj_ray.methods.pretrain:training_of",
        is_timed=lambda config: not find_method(config.method).prepare,
    )
}
