"""What a node that chose among candidates concluded, and the scores that it went by."""

from csj_ray.config.validation import Values
from csj_ray.reporting.scores import Cell, Table

NOTE = (
    "Scores are percentages on validation videos, which were used to choose. Seconds are those of "
    "each candidate's own node."
)


def verdict_tables(results: dict[str, Values]) -> dict[str, Table]:
    """By the name of each node whose metrics have a `verdict` and `candidates`."""
    return {
        name: _table(name, metrics["verdict"], metrics["candidates"])
        for name, entry in results.items()
        if entry["status"] == "done"
        and isinstance((metrics := entry["metrics"]).get("verdict"), str)
        and isinstance(metrics.get("candidates"), list)
    }


def _table(name: str, verdict: str, candidates: list[Values]) -> Table:
    columns = list(dict.fromkeys(title for each in candidates for title in each["scores"]))
    rows, chosen = [], None
    for each in candidates:
        cells = [
            *(_cell(each["scores"].get(title), 1) for title in columns),
            _cell(each["seconds"], 0),
        ]
        rows.append((label := each["name"] + " (chosen)" * each["chosen"], cells))
        chosen = label if each["chosen"] else chosen
    title = f"Candidates of {name}"
    return Table(title, [*columns, "Seconds"], rows, [NOTE], verdict=verdict, chosen=chosen)


def _cell(value: float | None, digits: int) -> Cell:
    return Cell("", values=[] if value is None else [value], digits=digits)
