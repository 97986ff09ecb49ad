"""The kinds of node that serve all others."""

from dataclasses import replace

from csj_ray.nodes.kind import Kind

_MEAN = Kind(
    version=1,
    run="csj_ray.nodes.mean:run",
    shared=(),
    data=lambda config: None,
    device=False,
    takes_weights=False,
    summarises=True,
)
KINDS = {
    "cache": Kind(
        version=1,
        run="csj_ray.nodes.cache:run",
        shared=("clip.short_side", "clip.stretch_to", "clip.fps"),
        videos="csj_ray.nodes.cache:videos",
        scored=None,
        is_intact="csj_ray.nodes.cache:is_intact",
        device=False,
        takes_weights=False,
        stores_frames=True,
    ),
    "mean": _MEAN,
    "report": replace(_MEAN, run="csj_ray.nodes.report:run", ends_run=True),
}
