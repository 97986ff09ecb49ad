"""The `report` node: the page and the tables of its parents' results."""

from csj_ray.nodes.job import Job, Metrics
from csj_ray.records import Record
from csj_ray.reporting.report import write_report


def run(job: Job) -> Metrics:
    # A recipe may name its parents, and the run's other nodes are then no part of the report.
    nodes = {name: node for name, node in job.run["nodes"].items() if name in job.parents}
    record = Record(job.folder.parent.parent, job.run | {"nodes": nodes}, job.parents)
    return {"page": write_report(record, job.folder, force=True).name}
