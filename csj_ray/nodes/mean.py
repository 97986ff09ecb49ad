"""The `mean` node: the mean of its parents' metrics, such as over three splits."""

from statistics import fmean

from csj_ray.nodes.job import Job, Metrics


def run(job: Job) -> Metrics:
    """The mean of intervals errs on the wide side, however the parents are related."""
    parents = [entry["metrics"] for entry in job.parents.values()]
    return {
        name: fmean(metrics[name] for metrics in parents)
        for name in parents[0]
        if all(isinstance(metrics.get(name), int | float) for metrics in parents)
    }
